//go:build linux

package bench

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gitonly.dev/gitonly/test/cluster"
)

// cpuTime is what all of a process's threads have used, in user and kernel mode.
func cpuTime(t cluster.T, process *cluster.Process) time.Duration {
	t.Helper()
	clock := int32(^process.PID()<<3 | 2) // As clock_getcpuclockid(3) makes it.
	var used unix.Timespec
	cluster.Must(t, unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano())
}

// Fields of /proc/PID/status.
const (
	resident     = "VmRSS"
	peakResident = "VmHWM"
	// anonymous leaves out the pages of the program's file, which the kernel can drop and share.
	anonymous = "RssAnon"
)

func mebibytes(t cluster.T, process *cluster.Process, field string) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	cluster.Must(t, err)
	_, value, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(value, &kibibytes)
	cluster.Must(t, err)
	return kibibytes / 1024
}
