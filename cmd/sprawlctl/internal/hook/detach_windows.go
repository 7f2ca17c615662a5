package hook

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a child from the signals with which a host ends its hooks.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
