package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// largestExport is about fifty times what one cluster holds by default.
const largestExport = 512 << 20

const exportHint = "An export is the output of kubectl gitonly audit -o json"

// ExportSource describes an earlier report that was merged.
type ExportSource struct {
	File        string    `json:"file"`
	GeneratedAt time.Time `json:"generatedAt"`
	// Filter is the one that the export was made with.
	Filter Filter `json:"filter"`
}

// FromExport reads an earlier report in JSON, plain or gzipped. Every error names the file.
func FromExport(name string, file io.Reader) (*History, error) {
	export, err := parseExport(file)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	if len(export.Coverage) == 0 {
		export.assumeCoverage()
	}
	export.assumeModes()
	export.Drift = nil
	export.Source = Source{Exports: append(export.Source.Exports, ExportSource{File: name, GeneratedAt: export.GeneratedAt, Filter: export.Filter})}
	return export, nil
}

// parseExport's errors follow the file's name.
func parseExport(file io.Reader) (*History, error) {
	var content []byte
	text, err := decoded(file)
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(text, largestExport+1))
	}
	switch {
	case isBrokenGzip(err):
		return nil, errors.New("is cut short: its compressed data breaks off. Copy or export it again")
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	case len(content) > largestExport:
		return nil, fmt.Errorf("is larger than the limit of %d MiB for an export", largestExport>>20)
	}

	var kind metav1.TypeMeta
	decoder := json.NewDecoder(bytes.NewReader(content))
	switch err := decoder.Decode(&kind); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("is empty. The command that was to write it may have failed")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("is cut short: its JSON breaks off after %d bytes. Copy or export it again", len(content))
	case err != nil:
		return nil, fmt.Errorf("is not a JSON object%s: %w\n%s", lineOf(content, err), err, exportHint)
	case kind.Kind != Kind || kind.APIVersion != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf("is of another kind: %q in %q, and not an %s in %s\n%s", kind.Kind, kind.APIVersion, Kind, v1alpha1.GroupVersion, exportHint)
	case len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0:
		return nil, errors.New("goes on after the end of its report. Keep each export in a file of its own")
	case !utf8.Valid(content):
		return nil, errors.New("is not in UTF-8, so its names and reasons would be misread. Save it as UTF-8")
	}
	export := &History{}
	if err := json.Unmarshal(content, export); err != nil {
		return nil, fmt.Errorf("is damaged%s: %w", lineOf(content, err), err)
	}
	return export, export.checkExport()
}

// lineOf reads like " at line 12". It is empty if the error has no position.
func lineOf(content []byte, err error) string {
	var offset int64
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		offset = syntax.Offset
	} else if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch {
		offset = mismatch.Offset
	} else {
		return ""
	}
	return fmt.Sprintf(" at line %d", 1+bytes.Count(content[:min(offset, int64(len(content)))], []byte("\n")))
}

func (h *History) checkExport() error {
	switch {
	case len(h.Source.AuditLogs) > 0:
		return errors.New("was made from audit logs, whose rows name no record, so they cannot be counted once. Read those logs with --from-audit-log")
	case h.GeneratedAt.IsZero() || h.Entries == nil || h.Windows == nil || len(h.Coverage) == 0 && h.Source.Cluster == nil:
		return errors.New("is not a whole export: it needs generatedAt, source, entries and windows")
	case slices.ContainsFunc(h.Entries, func(entry Entry) bool { return entry.Record == "" || entry.Count < 1 }),
		slices.ContainsFunc(h.Restored, func(restored Restored) bool { return restored.Entry == nil && restored.Window == nil }),
		slices.ContainsFunc(h.Windows, func(window Window) bool { return window.Record == "" }):
		return errors.New("is not a whole export: an entry lacks its record or its count, or a window its record")
	}
	for _, row := range h.Rows() {
		if len(h.Coverage) > 0 && !slices.ContainsFunc(h.Coverage, func(c Coverage) bool { return c.Cluster == row.Cluster }) {
			return fmt.Errorf("is not a whole export: it has records of the cluster %q, which its coverage lacks", row.Cluster)
		}
	}
	return nil
}

// assumeCoverage completes an export of 0.1.0, which names its cluster only by the server.
func (h *History) assumeCoverage() {
	c := newCoverage(*h.Source.Cluster, h.GeneratedAt)
	c.Unknown = "its export was made by 0.1.0, which did not record that"
	for _, row := range h.Rows() {
		c.Since = earliest(c.Since, row.FirstSeen)
	}
	h.Coverage = []Coverage{c}
	h.setCluster(c.Cluster)
}

// assumeModes completes an export of 0.2.0, from the changes of mode that it has.
func (h *History) assumeModes() {
	for i := range h.Coverage {
		if c := &h.Coverage[i]; c.Unenforced == nil {
			var changes []modeChange
			for j := range h.Entries {
				if h.Entries[j].Cluster == c.Cluster {
					changes = append(changes, modeChangesIn(&h.Entries[j])...)
				}
			}
			c.findUnenforced(changes, h.Filter.Namespace)
		}
	}
}
