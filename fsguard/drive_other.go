//go:build !darwin

package fsguard

import "os"

// Here a sync reaches through the drive's cache, which leaves nothing for the others to do.

var systemDrives *drives

func writeOut(f *os.File) error { return f.Sync() }

func barrier(*os.File) error { return nil }

func flushDrive(*os.File) error { return nil }
