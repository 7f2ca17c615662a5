//go:build !linux

package repocopy

func rebornOnWrite(string) bool { return false }
