//go:build !linux

package cluster

import "syscall"

// diesWithParent has no equivalent here. The package compiles, and Start says that it needs Linux.
func diesWithParent() *syscall.SysProcAttr { return nil }
