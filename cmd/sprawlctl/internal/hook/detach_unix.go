//go:build unix

package hook

import "syscall"

// detached keeps a child from the signals with which a host ends its hooks.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
