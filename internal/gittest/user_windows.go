package gittest

import "testing"

// RerunAsUser does nothing on Windows, which has no root.
func RerunAsUser(*testing.T, string) bool { return false }
