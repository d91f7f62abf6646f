package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
)

// Adoption is what adopt is told. Its Proposal has no File.
type Adoption struct {
	Proposal
	Without []string
}

// Adopted is the result of adopt.
type Adopted struct {
	*Result `json:",inline"`

	// Syncs are to be run after the merge.
	Syncs []drift.Sync `json:"syncs"`
}

// Adopt takes the findings on the named objects to Git, and changes nothing in the cluster.
// With an error, the Result is nil or says what was done all the same.
func Adopt(ctx context.Context, t *targets.Target, asked Adoption) (adopted Adopted, err error) {
	findings, err := drift.Named(ctx, t)
	if err == nil {
		findings, err = WithoutFindings(findings, asked.Without)
	}
	if err != nil {
		return adopted, err
	}
	p := &proposer{Target: t, proposal: asked.Proposal}
	if asked.Writes() {
		if p.writer, err = openWriter(ctx, t.Session, asked.Options); err != nil {
			return adopted, err
		}
		defer p.writer.workspace.Close(ctx)
	}
	var items []Item
	adopted.Syncs = []drift.Sync{}
	for _, finding := range findings {
		item, err := p.adoptedItem(ctx, finding)
		if err != nil {
			return adopted, fmt.Errorf("%s: %w", finding.Object, err)
		}
		items = append(items, item)
		if finding.Type == drift.Fields && !slices.ContainsFunc(adopted.Syncs, func(sync drift.Sync) bool { return sync.Owner == *item.Owner }) {
			if sync, isNeeded := drift.SyncOf(ctx, t.Session, *item.Owner); isNeeded {
				adopted.Syncs = append(adopted.Syncs, sync)
			}
		}
	}
	adopted.Result, err = p.finish(ctx, items)
	return adopted, err
}

func (p *proposer) adoptedItem(ctx context.Context, finding drift.Finding) (Item, error) {
	if why := finding.WhyNotAdopted(); why != "" {
		return Item{}, errors.New(why)
	}
	if finding.Type != drift.Fields {
		return p.adoptedObject(ctx, finding)
	}
	origin, err := p.originOfApp(ctx, drift.App{Owner: *finding.Owner, Sample: finding.Object})
	if err != nil {
		return Item{}, err
	}
	request := gitedit.Request{Object: finding.Object, Owner: origin.Owner, Sources: origin.Sources, Live: finding.Live.Unstructured()}
	for _, field := range finding.Fields {
		request.Edits = append(request.Edits, field.Edit)
	}
	if p.writer != nil {
		p.writer.fillInGitValues(ctx, request, finding.Fields)
	}
	return itemFor(request)
}

// originOfApp goes by an object's mark alone where its owner is not here, since the owner may be on a hub.
func (p *proposer) originOfApp(ctx context.Context, app drift.App) (*protocol.Origin, error) {
	origin, err := originOf(ctx, p.Session, app.Sample)
	if needsOwner := p.writer != nil && p.proposal.Dir+p.proposal.Repo == ""; err != nil && (needsOwner || !errors.Is(err, ownership.ErrUnlinked)) {
		return nil, err
	}
	origin = cmp.Or(origin, &protocol.Origin{Owner: app.Owner})
	return origin, p.checkPlace(origin)
}

// fillInGitValues sets the Before of each edit for which the cluster does not show it. Where Git cannot say, the edit's proof fails in turn.
func (w *writer) fillInGitValues(ctx context.Context, request gitedit.Request, found []drift.Field) {
	if !slices.ContainsFunc(found, func(field drift.Field) bool { return field.Unconfirmed }) {
		return
	}
	_, _ = w.workspace.Expect(ctx, gitedit.GitSources(request.Sources)) // deliver reports a wrong checkout.
	lookup := gitedit.NewLookup(gitedit.Options{
		Repositories: w.workspace, Cluster: &session.LiveCluster{Session: w.session}, Progress: w.session.Progress, Folder: cmp.Or(w.options.Folder, w.workspace.Folder),
	}, false)
	defer lookup.Close()
	for i, field := range found {
		if one := request; field.Unconfirmed {
			one.Edits = request.Edits[i : i+1]
			request.Edits[i].Before, _ = lookup.Value(ctx, one)
		}
	}
}

func (p *proposer) adoptedObject(ctx context.Context, finding drift.Finding) (Item, error) {
	app, err := p.appFor(finding)
	if err != nil {
		return Item{}, err
	}
	origin, err := p.originOfApp(ctx, app)
	if err != nil {
		return Item{}, err
	}
	live, err := byref.Get(ctx, p.Client, finding.Object)
	if err != nil {
		return Item{}, err
	}
	return creationItem(finding.Object, live, origin, nil), nil
}

// appFor is the app that --app names, or else the only one beside a hand-made object.
func (p *proposer) appFor(finding drift.Finding) (drift.App, error) {
	named, _ := annotation.ParseApp(p.proposal.App)
	fitting := slice.Where(finding.Apps, func(app drift.App) bool { return named.Name == "" || named.Is(&app.Owner) })
	var names []string
	for _, app := range finding.Apps {
		names = append(names, finding.NameOf(app))
	}
	switch slices.Sort(names); {
	case len(fitting) == 0:
		return drift.App{}, fmt.Errorf("no app called %s deploys beside it; name one of %s with --app", named, strings.Join(names, ", "))
	case len(fitting) > 1:
		return drift.App{}, fmt.Errorf("it could belong to any of the apps %s; name one with --app", strings.Join(names, ", "))
	case fitting[0].Sample.Name == "":
		return drift.App{}, fmt.Errorf("%s has nothing left in Git that shows where it deploys from", fitting[0].Owner)
	default:
		return fitting[0], nil
	}
}

// WithoutFindings takes out what --without names: an object as KIND/NAME, or one of its fields as KIND/NAME:FIELD.
func WithoutFindings(findings []drift.Finding, names []string) ([]drift.Finding, error) {
	for _, name := range strings.FieldsFunc(strings.Join(names, ","), func(r rune) bool { return r == ',' }) {
		var kept []drift.Finding
		isUsed := false
		for _, finding := range findings {
			count := len(finding.Fields)
			finding.Fields = slice.Without(finding.Fields, func(field drift.Field) bool { return isNameOf(name, finding.Object, field.Edit.Path) })
			isLeftOut := isNameOf(name, finding.Object, nil) || count > 0 && len(finding.Fields) == 0
			if isUsed = isUsed || isLeftOut || len(finding.Fields) < count; !isLeftOut {
				kept = append(kept, finding)
			}
		}
		if findings = kept; !isUsed {
			return nil, fmt.Errorf("--without %s names none of the findings; write it as KIND/NAME or KIND/NAME:FIELD, with a field as drift prints it", name)
		}
	}
	if len(findings) == 0 {
		return nil, errors.New("--without leaves nothing")
	}
	return findings, nil
}

// isNameOf takes no path for the whole object.
func isNameOf(name string, object v1alpha1.ObjectRef, path fields.Path) bool {
	field, isNamed := fieldOf(Item{Object: object}, name)
	return isNamed && (field == path.String() || len(path) > 0 && field == shortName(path))
}
