// Package discard takes drift out of a cluster. It only ever puts back what Git says, so it needs no window. Start reading at NewPlan.
package discard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Options are the user's choices.
type Options struct {
	Without    []string
	DeleteData bool
}

// Plan is all that discarding will do.
type Plan struct {
	Restorations []Restoration
	Deletions    []Deletion
	// Reconciles are the owners that will be asked to put Git's release back.
	Reconciles []v1alpha1.OwnerRef
	// Unknown are the fields that stay, since Git's value is not known.
	Unknown []results.Failure
	// Notes are what to know before agreeing.
	Notes []string
}

// NewPlan changes nothing. It fails if the user lacks a right, or if data would go without their leave.
func NewPlan(ctx context.Context, t *targets.Target, options Options) (*Plan, error) {
	findings, err := drift.Named(ctx, t)
	if err == nil {
		findings, err = writeback.WithoutFindings(findings, options.Without)
	}
	if err != nil {
		return nil, err
	}
	git := &gitValues{Session: t.Session}
	defer git.close(ctx)
	plan := &Plan{}
	for _, finding := range findings {
		if err := plan.add(ctx, t.Session, git, finding); err != nil {
			return nil, fmt.Errorf("nothing was changed. %s: %w", finding.Object, err)
		}
	}
	if err := plan.addDependents(ctx, t.Session); err != nil {
		return nil, err
	}
	if data := plan.data(); len(data) > 0 && !options.DeleteData {
		words := slices.Concat(t.Args, session.FlagWords("--without", strings.Join(options.Without, ",")), []string{"--delete-data"})
		return nil, fmt.Errorf("nothing was changed, because this may delete data for good: %s. If that may go:\n  %s", plain.Some(data, 10), t.Gitonly(t.Namespace, t.Verb, words...))
	}
	return plan, t.Need(ctx, plan.rights()...)
}

func (p *Plan) add(ctx context.Context, s *session.Session, git *gitValues, finding drift.Finding) error {
	if why := finding.WhyNotDiscarded(); why != "" {
		return errors.New(why)
	}
	switch {
	case finding.Type == drift.Fields:
		p.addRestoration(ctx, git, finding)
	case finding.Type == drift.Revision && drift.KeepsRevisions(*finding.Owner):
		p.Reconciles = append(p.Reconciles, *finding.Owner)
	case finding.Type == drift.Release:
		p.Notes = append(p.Notes, fmt.Sprintf("Unlike helm uninstall, this runs no hooks of %s.", finding.Release))
		if finding.IsPartial {
			p.Notes = append(p.Notes, "Its objects of kinds or in namespaces that you may not list stay, and drift then lists them for someone who may.")
		}
	case finding.Unconfirmed:
		p.Notes = append(p.Notes, fmt.Sprintf("Nothing shows who made %s, so a controller may need it.", finding.Object))
	}
	if finding.OwnerUnread {
		p.Notes = append(p.Notes, fmt.Sprintf("The app of %s cannot be read, so a field that it ignores on purpose may be among these.", finding.Object))
	}
	if finding.IsOnRoot() {
		p.Notes = append(p.Notes, fmt.Sprintf("%s will resume, and apply what Git has now.", finding.Object))
	}
	return p.addDeletions(ctx, s, finding)
}

// IsEmpty is true if the plan would write nothing.
func (p *Plan) IsEmpty() bool { return len(p.Restorations)+len(p.Deletions)+len(p.Reconciles) == 0 }

// data names what may be the only copy of something.
func (p *Plan) data() (names []string) {
	for _, restoration := range p.Restorations {
		for _, step := range restoration.Steps {
			if step.isData && !step.Stays {
				names = append(names, fmt.Sprintf("%s of %s", step.Path, restoration.Object))
			}
		}
	}
	for _, deletion := range p.Deletions {
		if deletion.Data {
			names = append(names, deletion.Object.String())
		}
	}
	return names
}

func (p *Plan) rights() (rights []session.Right) {
	for _, restoration := range p.Restorations {
		rights = append(rights, session.ToEdit(restoration.Object))
	}
	for _, deletion := range p.Deletions {
		if deletion.With == nil {
			rights = append(rights, session.Right{Verbs: []string{"delete"}, Object: deletion.Object})
		}
	}
	for _, owner := range p.Reconciles {
		rights = append(rights, session.ToEdit(engines.ObjectOf(owner)))
	}
	return rights
}
