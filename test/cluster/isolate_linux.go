package cluster

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "GITONLY_TEST_ISOLATED"

// Isolated calls run in a network namespace that has nothing but loopback, and returns its exit code. That
// is for programs that listen on every address, whatever their flags. It starts the test binary again, so
// call it from TestMain. prepare is for downloads and builds, while there is still a network.
func Isolated(t T, prepare func(), run func() int) int {
	if IsIsolated() {
		raiseLoopback(t)
		return run()
	}
	Program(t, "kube-apiserver")
	Program(t, "helm")
	GuardBinary(t)
	prepare()

	runtime.LockOSThread() // Pdeathsig follows the thread.
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("this needs a network namespace, and so root or unprivileged user namespaces: %v", err)
	}
	return cmd.ProcessState.ExitCode()
}

// IsIsolated reports whether this process is the one that Isolated started.
func IsIsolated() bool { return os.Getenv(isolatedVariable) != "" }

// raiseLoopback is "ip link set lo up". In a new namespace it is down.
func raiseLoopback(t T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	Must(t, err)
	defer func() { Must(t, unix.Close(socket)) }()
	request, err := unix.NewIfreq("lo")
	Must(t, err)
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	Must(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
