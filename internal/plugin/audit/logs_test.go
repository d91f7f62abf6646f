package audit

import (
	"strings"
	"testing"
)

func TestAnAuditorSeesProgressOnlyThroughALargeLog(t *testing.T) {
	for size, want := range map[int64]string{1 << 20: "", 256 << 20: "Reading big.log: 128 MiB (50%)\nReading big.log: 256 MiB (100%)\n"} {
		var out strings.Builder
		progress := &readProgress{log: endlessLog{}, name: "big.log", out: &out, size: size}
		for buffer := make([]byte, 1<<20); progress.read < size; {
			_, _ = progress.Read(buffer)
		}
		if progress.finish(); out.String() != want {
			t.Errorf("for %d bytes, got %q", size, out.String())
		}
	}
}

type endlessLog struct{}

func (endlessLog) Read(buffer []byte) (int, error) { return len(buffer), nil }
