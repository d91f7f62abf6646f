package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Options say how far a change is taken. With neither Dir nor Push, it is only shown.
type Options struct {
	Dir, Repo, Folder                 string
	Commit, Push                      bool
	SideEffects, PostRenderer, Shared bool
}

// Writes is false if the change is only to be shown.
func (o Options) Writes() bool { return o.Dir != "" || o.Push }

// words repeats the options, for a command to paste.
func (o Options) words() []string {
	return slices.Concat(session.FlagWords("--write", o.Dir, "--repo", o.Repo, "--folder", o.Folder), session.Switch("--commit", o.Commit), session.Switch("--push", o.Push),
		session.Switch("--allow-side-effects", o.SideEffects), session.Switch("--post-renderer", o.PostRenderer), session.Switch("--shared", o.Shared))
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

	cluster, err := clusterOfOwners(w.session)
	if err != nil {
		return Delivery{}, err
	}
	draft, err := gitedit.Prepare(ctx, gitedit.Options{
		Repositories: w.workspace, Cluster: cluster, Progress: w.session.Progress,
		Folder: cmp.Or(w.options.Folder, w.workspace.Folder), AllowSideEffects: w.options.SideEffects, PostRenderer: w.options.PostRenderer, Shared: w.options.Shared,
	}, w.withRelatives(ctx, requests))
	if err != nil {
		return Delivery{}, err
	}
	defer draft.Close()
	for _, left := range draft.LeftOut {
		note := fmt.Sprintf("Left out %s: %v.", left.Object, left.Reason)
		if errors.As(left.Reason, new(*gitedit.SharedError)) {
			note += " To change those apps too, add --shared."
		}
		done.Notes = append(done.Notes, w.oneLine(note))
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

// withRelatives adds what the guard knows of the owners around each app. It asks once for each app.
func (w *writer) withRelatives(ctx context.Context, requests []gitedit.Request) []gitedit.Request {
	answers := map[v1alpha1.OwnerRef]*protocol.Origin{}
	for _, request := range requests {
		if answers[request.Owner] == nil && len(request.Edits) > 0 {
			if heard, _ := w.session.AskForOrigin(ctx, byref.Stub(request.Object)); heard.Origin != nil && heard.Origin.Owner == request.Owner {
				answers[request.Owner] = heard.Origin
			}
		}
	}
	for i, request := range requests {
		if origin := answers[request.Owner]; origin != nil {
			requests[i].Ancestors, requests[i].Neighbours = origin.Ancestors, origin.Neighbours
		}
	}
	return requests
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
	if wrong := w.workspace.WrongBranch(); wrong != "" && !errors.As(refusals, new(gitedit.CredentialError)) {
		lines = append(lines, plain.Line(wrong))
	}
	if slices.ContainsFunc(refusals.Unwrap(), gitedit.HasSideEffects) {
		lines = append(lines, "To accept that too, add --allow-side-effects.")
	}
	if errors.As(refusals, new(*gitedit.SharedError)) && !w.options.Shared {
		lines = append(lines, "To change those apps too, add --shared.")
	}
	if offer, ok := errors.AsType[*gitedit.PostRendererError](refusals); ok {
		lines = append(lines, "This patch in the HelmRelease gives it. To write it, add --post-renderer.")
		for line := range strings.Lines(string(yamledit.Marshal(map[string]any{"postRenderers": []any{offer.Entry}}))) {
			lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}
