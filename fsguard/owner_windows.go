package fsguard

import "os"

// On Windows a new file takes its access list from its folder, whoever creates
// it, and nothing is handed on from the file that it replaces.

func withEntry(*os.File, string, Kind, func(*os.File) error) error { return nil }

func setOwner(*os.File, Stat) error { return nil }

func inherit(*os.File, Stat, *os.File, string, Stat) error { return nil }
