package cluster

import "syscall"

// diesWithParent also gives the child its own process group, so that Ctrl-C leaves the order of stopping to us.
func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
