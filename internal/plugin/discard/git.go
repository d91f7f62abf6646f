package discard

import (
	"context"
	"errors"
	"strings"

	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

// gitValues reads Git with the user's own credentials, and only if it is asked for a value.
type gitValues struct {
	*session.Session
	workspace *git.Workspace
	lookup    gitedit.Lookup
}

// of is what Git gives a field, or nil.
func (g *gitValues) of(ctx context.Context, finding drift.Finding, field drift.Field) (_ any, err error) {
	if len(finding.Sources) == 0 {
		return nil, errors.New("its owner is not in this cluster, or you may not read where it deploys from")
	}
	if g.workspace == nil {
		if g.workspace, err = git.Open(ctx, git.Options{Progress: g.Progress}); err != nil {
			return nil, err
		}
		g.lookup = gitedit.NewLookup(gitedit.Options{Repositories: g.workspace, Cluster: &session.LiveCluster{Session: g.Session}, Progress: g.Progress}, true)
	}
	value, err := g.lookup.Value(ctx, gitedit.Request{
		Object: finding.Object, Owner: *finding.Owner, Sources: finding.Sources, Live: finding.Live.Unstructured(), Edits: []handedit.Edit{field.Edit},
	})
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(g.workspace.Describe(err.Error()), "\n", "; "))
	}
	return value, nil
}

func (g *gitValues) close(ctx context.Context) {
	if g.workspace != nil {
		g.lookup.Close()
		g.workspace.Close(ctx)
	}
}
