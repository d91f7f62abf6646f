package history

import (
	"cmp"
	"compress/flate"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// LogSource describes one audit log that was read.
type LogSource struct {
	File string `json:"file"`
	// Lines counts those that are not blank.
	Lines int64 `json:"lines"`
	// DamagedLines were skipped because they are not whole audit events.
	DamagedLines     int64 `json:"damagedLines"`
	FirstDamagedLine int64 `json:"firstDamagedLine,omitempty"`
	// OversizedLines were skipped because they are too long to be about a write.
	OversizedLines int64 `json:"oversizedLines,omitempty"`
	// Truncated is set when a compressed file breaks off.
	Truncated bool `json:"truncated,omitempty"`
}

// LogReader builds a History from the API server's audit logs, which may come in any order and
// overlap. Its memory grows with what it finds, not with what it reads.
type LogReader struct {
	history *History
	// requests are those already counted, and folded finds an entry that a decision repeats.
	requests map[digest]struct{}
	folded   map[digest]int
	windows  map[string][]windowStep
}

type digest [12]byte

func digestOf(parts ...any) digest {
	encoded, _ := json.Marshal(parts) // The parts were decoded from JSON.
	sum := sha256.Sum256(encoded)
	return digest(sum[:])
}

// NewLogReader returns a reader that keeps what matches the filter.
func NewLogReader(filter Filter, now time.Time) *LogReader {
	return &LogReader{
		history:  newHistory(filter, now),
		requests: map[digest]struct{}{},
		folded:   map[digest]int{},
		windows:  map[string][]windowStep{},
	}
}

// Read streams one log, plain or gzipped.
func (r *LogReader) Read(ctx context.Context, name string, log io.Reader) error {
	text, err := decoded(log)
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	source := LogSource{File: name}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = eachLine(ctx, text, func(number int64, line []byte) {
		if source.Lines++; line == nil {
			source.OversizedLines++
			return
		}
		switch err := r.readLine(line); {
		case errors.Is(err, errInEnvelope) || errors.Is(err, errNotUTF8):
			stop(fmt.Errorf("line %d %w", number, err))
		case err != nil:
			if source.DamagedLines++; source.DamagedLines == 1 {
				source.FirstDamagedLine = number
			}
		}
	})
	err = cmp.Or(context.Cause(ctx), err)
	source.Truncated = isBrokenGzip(err)
	if err != nil && !source.Truncated {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if (source.Lines > 0 || source.Truncated) && source.Lines == source.DamagedLines+source.OversizedLines {
		return fmt.Errorf("%s is not an audit log: no line of it is a whole audit.k8s.io event\n"+
			"It must have one JSON event on each line (--audit-log-format=json), plain or gzipped. "+
			"Flatten indented JSON with jq -c ., and an array with jq -c '.[]'", name)
	}
	r.history.Source.AuditLogs = append(r.history.Source.AuditLogs, source)
	return nil
}

func isBrokenGzip(err error) bool {
	var corrupt flate.CorruptInputError
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) ||
		errors.As(err, &corrupt)
}

func (r *LogReader) readLine(line []byte) error {
	events, err := parseEvents(line)
	for i := range events {
		err = errors.Join(err, r.readEvent(&events[i]))
	}
	return err
}

func (r *LogReader) readEvent(e *event) error {
	decisions, err := e.decisions()
	if len(decisions) == 0 {
		return err
	}
	// A client may choose its own audit ID, so the ID alone could hide a second request.
	request := digestOf(e.AuditID, e.Received.UnixNano())
	if _, counted := r.requests[request]; counted {
		return nil
	}
	r.requests[request] = struct{}{}

	at := e.Received.UTC()
	for _, decision := range decisions {
		if ConcernsWindow(decision.Verdict) {
			r.windows[decision.Window] = append(r.windows[decision.Window], windowStep{decision, at, e.impersonator()})
		} else {
			r.fold(Entry{Decision: decision, Occurrences: once(at), Impersonator: e.impersonator()})
		}
	}
	return nil
}

// fold counts repeats within a clock hour, as the guard's records do.
func (r *LogReader) fold(entry Entry) {
	if !r.history.Filter.matches(entry.row()) {
		return
	}
	key := digestOf(entry.Decision, entry.Impersonator, entry.LastSeen.Truncate(time.Hour).Unix())
	if i, repeat := r.folded[key]; repeat {
		r.history.Entries[i].add(entry.Occurrences)
		return
	}
	r.folded[key] = len(r.history.Entries)
	r.history.Entries = append(r.history.Entries, entry)
}

// CheckNotEmpty fails if no log had a line. A report of nothing would look like a period in which nothing happened.
func (r *LogReader) CheckNotEmpty() error {
	var names []string
	for _, log := range r.history.Source.AuditLogs {
		if log.Lines > 0 {
			return nil
		}
		names = append(names, log.File)
	}
	return fmt.Errorf("%s: the log is empty, so there is nothing to report on\n"+
		"It may just have been rotated, or the API server may have no --audit-policy-file", strings.Join(names, ", "))
}

// History ends the reading.
func (r *LogReader) History() *History {
	for record, steps := range r.windows {
		if slices.ContainsFunc(steps, func(step windowStep) bool { return step.Verdict != v1alpha1.VerdictSignedOff }) {
			r.history.addWindow(replay(record, steps, r.history.GeneratedAt))
			continue
		}
		// The window itself is in an earlier log.
		for _, step := range steps {
			r.fold(Entry{Decision: step.Decision, Occurrences: once(step.at), Impersonator: step.impersonator})
		}
	}
	r.history.finish()
	return r.history
}

// ConcernsWindow reports whether a verdict belongs to a Window rather than an Entry.
func ConcernsWindow(verdict v1alpha1.Verdict) bool {
	return verdict == v1alpha1.VerdictWindowOpened || verdict == v1alpha1.VerdictWindowExtended ||
		verdict == v1alpha1.VerdictWindowClosed || verdict == v1alpha1.VerdictBreakGlass || verdict == v1alpha1.VerdictSignedOff
}
