//go:build !linux

package fsguard

import (
	"errors"
	"os"
)

func syncsWhole(*os.File) bool { return false }

func syncFilesystem(*os.File) error { return errors.ErrUnsupported }
