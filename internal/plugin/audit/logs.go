package audit

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/cli-runtime/pkg/printers"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/plain"
)

func readLogs(ctx context.Context, s *session.Session, paths []string, filter history.Filter, now time.Time) (*history.History, error) {
	reader := history.NewLogReader(filter, now)
	for _, path := range paths {
		if err := readLog(ctx, s, reader, path); err != nil {
			return nil, err
		}
	}
	if err := reader.CheckNotEmpty(); err != nil {
		return nil, err
	}
	return reader.History(), nil
}

func readLog(ctx context.Context, s *session.Session, reader *history.LogReader, path string) error {
	progress := &readProgress{log: s.In, name: "standard input", out: s.ErrOut, inPlace: printers.IsTerminal(s.ErrOut)}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		progress.log, progress.name = file, path
		if info, err := file.Stat(); err == nil {
			progress.size = info.Size()
		}
	}
	defer progress.finish()
	return reader.Read(ctx, progress.name, progress)
}

// readProgress reports on a large log as it is read: on one line in a terminal, and on a few elsewhere.
type readProgress struct {
	log     io.Reader
	name    string
	out     io.Writer
	inPlace bool
	// size is zero for a pipe.
	size, read, reported int64
}

func (p *readProgress) Read(buffer []byte) (int, error) {
	const mebibyte = 1 << 20
	step := int64(16 * mebibyte)
	if !p.inPlace {
		step = max(128*mebibyte, p.size/10)
	}

	n, err := p.log.Read(buffer)
	if p.read += int64(n); p.read-p.reported < step {
		return n, err
	}
	p.reported = p.read
	line := fmt.Sprintf("Reading %s: %d MiB", plain.Line(p.name), p.read/mebibyte)
	if p.read <= p.size {
		line += fmt.Sprintf(" (%d%%)", 100*p.read/p.size)
	}
	if p.inPlace {
		fmt.Fprint(p.out, "\r"+line)
	} else {
		fmt.Fprintln(p.out, line)
	}
	return n, err
}

func (p *readProgress) finish() {
	if p.inPlace && p.reported > 0 {
		fmt.Fprintln(p.out, ", done")
	}
}
