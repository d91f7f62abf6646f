//go:build linux

package bench

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"gitonly.dev/gitonly/test/cluster"
)

// Gatekeeper's metrics and flux-drift-webhook's webhook listen on every address, and no flag changes that.
// So with either, the benchmarks run in a network namespace that has nothing but loopback.

const isolatedVariable = "GITONLY_BENCH_ISOLATED"

func isolated() bool { return os.Getenv(isolatedVariable) != "" }

// runIsolated runs this test binary again in a new network namespace, and returns its exit code.
func runIsolated(t cluster.T) int {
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
		t.Fatalf("measuring a peer needs a network namespace, and so root or unprivileged user namespaces: %v", err)
	}
	return cmd.ProcessState.ExitCode()
}

// raiseLoopback is "ip link set lo up". In a new namespace it is down.
func raiseLoopback(t cluster.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	cluster.Must(t, err)
	defer func() { cluster.Must(t, unix.Close(socket)) }()
	request, err := unix.NewIfreq("lo")
	cluster.Must(t, err)
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	cluster.Must(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
