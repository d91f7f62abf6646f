package writeback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Options say how far a change is taken. With neither Dir nor Push, it is only shown.
type Options struct {
	Dir, Repo                 string
	Commit, Push              bool
	SideEffects, PostRenderer bool
}

// Writes is false if the change is only to be shown.
func (o Options) Writes() bool { return o.Dir != "" || o.Push }

// words repeats the options, for a command to paste.
func (o Options) words() []string {
	return slices.Concat(session.FlagWords("--write", o.Dir, "--repo", o.Repo), session.Switch("--commit", o.Commit), session.Switch("--push", o.Push),
		session.Switch("--allow-side-effects", o.SideEffects), session.Switch("--post-renderer", o.PostRenderer))
}

// Delivery is what was done in Git.
type Delivery struct {
	Files   []gitedit.File  `json:"files"`
	Values  []gitedit.Value `json:"values"`
	Commits []git.Commit    `json:"commits"`
	// Notes are what a reviewer must know.
	Notes []string `json:"notes"`

	// Dir is the top folder of the user's checkout, or empty.
	Dir string `json:"-"`
	// WasThere is set if Git has the changes already.
	WasThere bool `json:"-"`
}

func newDelivery() Delivery {
	return Delivery{Files: []gitedit.File{}, Values: []gitedit.Value{}, Commits: []git.Commit{}, Notes: []string{}}
}

// writer takes changes to Git.
type writer struct {
	session   *session.Session
	options   Options
	workspace *git.Workspace
}

// openWriter checks the checkout. The caller must close the workspace.
func openWriter(ctx context.Context, s *session.Session, options Options) (*writer, error) {
	workspace, err := git.Open(ctx, git.Options{Dir: options.Dir, URL: options.Repo, Commit: options.Commit, Push: options.Push, Progress: s.Progress})
	return &writer{s, options, workspace}, err
}

// deliver edits the files, and commits and pushes them if asked to. It changes all of the user's files or none.
func (w *writer) deliver(ctx context.Context, items []Item, why cause) (Delivery, error) {
	done := newDelivery()
	var requests []gitedit.Request
	var sources []v1alpha1.Source
	for _, item := range items {
		if item.request == nil {
			done.Notes = append(done.Notes, fmt.Sprintf("Left out %s: %s.", item.Object, item.Reason))
			continue
		}
		requests, sources = append(requests, *item.request), append(sources, gitedit.GitSources(item.request.Sources)...)
	}
	if warning, err := w.workspace.Expect(ctx, sources); err != nil {
		return Delivery{}, err
	} else if warning != "" {
		w.session.Warn("%s", warning)
	}

	draft, err := gitedit.Prepare(ctx, gitedit.Options{
		Repositories: w.workspace, Cluster: &session.LiveCluster{Session: w.session}, Progress: w.session.Progress,
		AllowSideEffects: w.options.SideEffects, PostRenderer: w.options.PostRenderer,
	}, requests)
	if err != nil {
		return Delivery{}, err
	}
	defer draft.Close()
	for _, left := range draft.LeftOut {
		done.Notes = append(done.Notes, w.oneLine(fmt.Sprintf("Left out %s: %v.", left.Object, left.Reason)))
	}
	for _, note := range draft.Notes {
		done.Notes = append(done.Notes, w.oneLine(note))
	}
	files, err := draft.Save()
	if err != nil {
		return Delivery{}, err
	}
	done.Dir, done.Files, done.Values = w.workspace.Dir, append(done.Files, files...), append(done.Values, draft.Values...)

	if len(files) > 0 && (w.options.Commit || w.options.Push) {
		commits, err := w.workspace.Record(ctx, files, why.change(w.session.UserName(ctx), writtenOf(items, draft.LeftOut), done))
		if err != nil {
			return Delivery{Dir: done.Dir, Commits: commits}, errors.Join(err, draft.Restore(), errors.New("No file of yours was changed.")) //nolint:staticcheck // It is a line of its own.
		}
		done.Commits = append(done.Commits, commits...)
	}
	wroteNothing := len(files) == 0 && len(requests) > 0
	if wroteNothing && len(requests) == len(draft.LeftOut) {
		return done, errors.New("nothing could be written")
	}
	done.WasThere = wroteNothing
	return done, nil
}

func (w *writer) oneLine(text string) string {
	return plain.Line(strings.ReplaceAll(w.workspace.Describe(text), "\n", "; "))
}

// refusalLines says why each object was refused, and which flag would accept it.
func (w *writer) refusalLines(refusals gitedit.RefusedError) []string {
	lines := []string{"no file was changed."}
	for _, refusal := range refusals {
		lines = append(lines, "  "+w.oneLine(fmt.Sprintf("%s: %v", refusal.Object, refusal.Reason)))
	}
	for _, refusal := range refusals {
		if gitedit.HasSideEffects(refusal.Reason) {
			lines = append(lines, "To accept that too, add --allow-side-effects.")
			break
		}
	}
	for _, refusal := range refusals {
		if offer, ok := errors.AsType[*gitedit.PostRendererError](refusal.Reason); ok {
			lines = append(lines, "This patch in the HelmRelease gives it. To write it, add --post-renderer.")
			for line := range strings.Lines(string(yamledit.Marshal(map[string]any{"postRenderers": []any{offer.Entry}}))) {
				lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
			}
			break
		}
	}
	return lines
}
