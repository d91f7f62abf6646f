package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

var errNotInGit = errors.New("no engine deploys it from Git, and no checkout has it")

// appFor finds the app that a request is about.
func (d *Draft) appFor(ctx context.Context, request Request) *app {
	d.neighbours = append(d.neighbours, request.Neighbours...)
	a := d.resolve(ctx, append([]protocol.Origin{{Owner: request.Owner, Sources: request.Sources}}, request.Ancestors...), 0)
	if a.isSketch && len(a.recorded) == 0 {
		// What stands in for it is the same app, so it must not count as another that reads the edited file.
		d.own = slice.Without(d.own, func(own *app) bool { return own == a })
		return d.onlyDeclaration(ctx, a, request.Object)
	}
	a.learnInstance(request.Live)
	return a
}

// resolve finds in Git the first of some owners, each of which the next one deploys. What Git lacks comes from the cluster, or else from the record.
func (d *Draft) resolve(ctx context.Context, lineage []protocol.Origin, depth int) *app {
	origin := protocol.Origin{Owner: lineage[0].Owner, Sources: lineage[0].Sources}
	key := origin.Owner.String()
	if origin.Owner.Name == "" {
		key = plain.JSON(origin)
	}
	if known := d.resolved[key]; known != nil {
		return known
	}
	live, _ := d.get(ctx, engines.ObjectOf(origin.Owner)) // Few responders may.
	if len(origin.Sources) == 0 && live != nil {
		origin.Sources = kindOf(origin.Owner).sources(ctx, &app{Draft: d, ref: origin.Owner, isFromCluster: true}, live)
	}
	d.options.Progress("Looking for " + cmp.Or(origin.Owner.Name, "the app's manifest"))
	for _, source := range slice.Where(origin.Sources, func(source v1alpha1.Source) bool { return len(GitSources([]v1alpha1.Source{source})) > 0 }) {
		if !IsPackagedChart(source) && !isSet(origin.Owner) && !isHelmRelease(origin.Owner) {
			_, _ = d.checkoutOf(ctx, source) // Its app reports a failure.
		}
	}

	var (
		a, parent *app
		whyNot    error
	)
	if above := d.ancestorsOf(ctx, lineage, live, depth); len(above) > 0 && d.isWorthFetching(origin, above[0]) {
		parent = d.resolve(ctx, above, depth+1)
		a, whyNot = parent.childFor(ctx, origin)
	}
	if a == nil {
		var err error
		if a, err = d.declared(ctx, origin, parent, live); errors.Is(err, errAmbiguous) || whyNot == nil {
			whyNot = err
		}
	}
	if a == nil {
		a = &app{Draft: d, ref: origin.Owner, standing: live, whyNoParent: whyNot, isSketch: live == nil}
		if a.isSketch {
			a.standing = kindOf(a.ref).sketch(a.ref, origin.Sources)
		}
	}
	a.adopt(ctx, origin, live)
	d.resolved[key] = a
	return a
}

// ancestorsOf goes by the guard, or else by what the user may read, or else by the record.
func (d *Draft) ancestorsOf(ctx context.Context, lineage []protocol.Origin, live map[string]any, depth int) []protocol.Origin {
	const deepest = 6 // Owners can deploy each other.
	self := lineage[0]
	if len(lineage) > 1 || depth > deepest {
		return lineage[1:]
	}
	for _, reference := range listAt(live, "metadata", "ownerReferences") {
		group := schema.FromAPIVersionAndKind(textAt(reference, "apiVersion"), "").Group
		parent := v1alpha1.ObjectRef{Group: group, Kind: textAt(reference, "kind"), Namespace: self.Owner.Namespace, Name: textAt(reference, "name")}
		if kind, ref := engines.AsOwner(parent); kind != nil {
			return []protocol.Origin{{Owner: ref}}
		}
	}
	if live != nil {
		for _, other := range d.liveOwners(ctx) {
			object, err := fields.ObjectFrom(other.standing)
			if err == nil && other.ref != self.Owner && slices.ContainsFunc(engines.KindOf(other.ref).Contents(object).Objects, identify(live).mayBe) {
				return []protocol.Origin{{Owner: other.ref}}
			}
		}
	}
	if beside := besideOwner(self.Sources); len(beside) > 0 {
		return []protocol.Origin{{Owner: usualParent(self.Owner), Sources: beside}}
	}
	return nil
}

// isWorthFetching spares the user another repository, where the owner has no settings that matter to what it renders.
func (d *Draft) isWorthFetching(origin, parent protocol.Origin) bool {
	return len(origin.Sources) == 0 || isSet(origin.Owner) || isSet(parent.Owner) || len(GitSources(parent.Sources)) == 0 ||
		slices.ContainsFunc(origin.Sources, func(source v1alpha1.Source) bool { return source.Helm != nil || source.Overrides != "" }) ||
		slices.ContainsFunc(parent.Sources, func(source v1alpha1.Source) bool { return d.followed(source) != nil })
}

// adopt makes an app one of those that requests are about.
func (a *app) adopt(ctx context.Context, origin protocol.Origin, live map[string]any) {
	if a.parent != nil && live != nil {
		declared, _ := a.manifest(ctx) // It has just been matched.
		a.unknowns.Learn(declared, live)
		if only := missingFrom(asMap(declared["spec"]), asMap(live["spec"])); len(only) > 0 {
			a.liveOnly = map[string]any{"spec": only}
		}
	}
	if origin.Owner.Name != "" {
		a.ref = origin.Owner
	}
	if a.isOwn, a.own = true, append(a.own, a); origin.Owner.Name != "" || a.parent == nil {
		a.recorded = origin.Sources
	}
}

// missingFrom is the members of live, at any depth, that a declaration does not mention.
func missingFrom(declared, live map[string]any) map[string]any {
	missing := map[string]any{}
	for key, member := range live {
		if written, isDeclared := declared[key]; !isDeclared {
			missing[key] = member
		} else if below := missingFrom(asMap(written), asMap(member)); asMap(written) != nil && len(below) > 0 {
			missing[key] = below
		}
	}
	return missing
}

// childApps are the owners among what the app renders.
func (a *app) childApps(ctx context.Context) (children []*app, err error) {
	all, err := a.render(ctx)
	if a.children == nil {
		a.children = map[identity]*app{}
	}
	for _, b := range all {
		kind, ref := engines.AsOwner(b.id.ref())
		if kind == nil || a.descendsFrom(ref) {
			continue
		}
		if a.children[b.id] == nil {
			a.children[b.id] = &app{Draft: a.Draft, ref: ref, parent: a, id: b.id, home: cmp.Or(b.in, a.home), isImagined: b.isImagined}
		}
		children = append(children, a.children[b.id])
	}
	return children, err
}

// descendsFrom reports whether the app is an owner, or is deployed by it at any remove.
func (a *app) descendsFrom(owner v1alpha1.OwnerRef) bool {
	return a != nil && (sameOwner(a.ref, owner) || a.parent.descendsFrom(owner))
}

func sameOwner(a, b v1alpha1.OwnerRef) bool {
	return a.Kind == b.Kind && a.Name == b.Name && a.Name != "" && sameNamespace(a.Namespace, b.Namespace)
}

// childFor finds an owner among what the app renders.
func (a *app) childFor(ctx context.Context, origin protocol.Origin) (*app, error) {
	children, err := a.childApps(ctx)
	if found := a.matching(ctx, origin, func() []*app { children, _ = a.childApps(ctx); return children }); len(found) > 0 {
		return found[0], nil
	}
	if slices.ContainsFunc(children, func(child *app) bool { return sameOwner(child.ref, origin.Owner) }) {
		return nil, fmt.Errorf("%s gives it other sources or values files than it has in the cluster", a)
	}
	return nil, cmp.Or(err, fmt.Errorf("%s does not render it", a))
}

// cannotDeploy is true if an app is plainly not one of this owner's, but a namesake, as in another cluster's folder. It is false of nil.
func (a *app) cannotDeploy(ctx context.Context, other *app) bool {
	if a == nil || a.ref.Name == "" || len(a.reads(ctx)) == 0 || other.parent.is(a) {
		return false
	}
	declared, _ := other.declaration(ctx) // It has just been found.
	return other.parent.title == "" || declared.file != "" && !a.reads(ctx)[place{declared.in, declared.file}]
}

// declared finds an owner anywhere in the checkouts. parent is nil, or is the owner that deploys it, and that did not render it.
func (d *Draft) declared(ctx context.Context, origin protocol.Origin, parent *app, live map[string]any) (*app, error) {
	inGit := func() []*app {
		return slice.Where(d.fleet(ctx, origin.Owner.Name), func(a *app) bool { return a.parent != nil && !parent.cannotDeploy(ctx, a) })
	}
	found := d.matching(ctx, origin, inGit)
	if open := len(d.checkouts); len(found) == 0 {
		if _, err := d.checkoutOf(ctx, v1alpha1.Source{}); err == nil && len(d.checkouts) > open {
			found = d.matching(ctx, origin, inGit)
		}
	}
	if alike := slice.Where(found, func(a *app) bool {
		manifest, _ := a.manifest(ctx) // It has just been matched.
		return live != nil && becomes(manifest["spec"], live["spec"])
	}); len(alike) > 0 {
		found = alike
	}
	switch len(found) {
	case 0:
		return nil, errNotInGit
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%w, in %s and in %s", errAmbiguous, found[0].whereDeclared(ctx), found[1].whereDeclared(ctx))
	}
}

func (a *app) whereDeclared(ctx context.Context) string {
	declared, _ := a.declaration(ctx) // Then the parent stands for the file.
	return cmp.Or(declared.file, a.parent.String())
}

// matching are the apps that have an owner's name and sources. If one has them only for some values that were unknown, those are learned.
func (d *Draft) matching(ctx context.Context, origin protocol.Origin, candidates func() []*app) []*app {
	agree := func(a *app, agree func(rendered, actual any) bool) bool {
		isNamed := a.ref.Name == origin.Owner.Name || origin.Owner.Name == "" || expand.HasUnknown(a.ref.Name)
		if a.isImagined || !isNamed || a.ref.Kind != origin.Owner.Kind || !sameNamespace(a.ref.Namespace, origin.Owner.Namespace) {
			return false
		}
		manifest, err := a.manifest(ctx)
		sources := kindOf(a.ref).sources(ctx, a, manifest)
		rendered, actual := []any{a.ref.Name}, []any{cmp.Or(origin.Owner.Name, a.ref.Name)}
		if len(origin.Sources) > 0 && !isSet(a.ref) {
			rendered, actual = append(rendered, namesIn(sources)...), append(actual, namesIn(origin.Sources)...)
		}
		if err != nil || !agree(rendered, actual) {
			return false
		}
		d.unknowns.Learn(detailsOf(sources), detailsOf(origin.Sources))
		return true
	}
	exactly := func() []*app {
		return slice.Where(candidates(), func(a *app) bool { return agree(a, reflect.DeepEqual) })
	}
	if found := exactly(); len(found) > 0 || !slices.ContainsFunc(candidates(), func(a *app) bool { return agree(a, d.unknowns.Agree) }) {
		return found
	}
	return exactly()
}

// namesIn are what tells an owner from a namesake. URLs do not, since a cluster may read a mirror.
func namesIn(sources []v1alpha1.Source) (names []any) {
	for _, source := range sources {
		names = append(names, path.Join("/", source.Path), path.Join("/", source.Chart))
		for _, file := range cmp.Or(source.Helm, &v1alpha1.HelmSource{}).ValueFiles {
			names = append(names, file)
		}
	}
	return names
}

func detailsOf(sources []v1alpha1.Source) (details []any) {
	for _, source := range sources {
		release := cmp.Or(source.Helm, &v1alpha1.HelmSource{})
		details = append(details, map[string]any{"url": source.URL, "revision": source.Revision, "release": release.ReleaseName, "namespace": release.Namespace})
	}
	return details
}

// onlyDeclaration is for someone who may read no owner. The one overlay or file of the user's checkout that has an object stands in for its app.
func (d *Draft) onlyDeclaration(ctx context.Context, unknown *app, object v1alpha1.ObjectRef) *app {
	c, err := d.checkoutOf(ctx, v1alpha1.Source{})
	if err != nil {
		return unknown
	}
	var found []*app
	inOverlays := places{}
	for _, dir := range c.surveyed().topOverlays {
		overlay := d.overlayStandIn(c, dir)
		if maps.Copy(inOverlays, overlay.reads(ctx)); overlay.has(ctx, object) {
			found = append(found, overlay)
		}
	}
	for _, name := range c.filesWith(object.Kind, object.Name) {
		if file := d.fileStandIn(c, name); !inOverlays[place{c, name}] && file.has(ctx, object) {
			found = append(found, file)
		}
	}
	if len(found) == 1 {
		return found[0]
	}
	why := fmt.Errorf("you may not read where %s deploys from, and %s has neither its manifest nor this object", unknown, c.name)
	if len(found) > 1 {
		why = fmt.Errorf("you may not read where %s deploys from, and %w, in %s and in %s", unknown, errAmbiguous, found[0], found[1])
	}
	lost := &app{Draft: d, ref: unknown.ref, isOwn: true, isSketch: true}
	_, _ = lost.allParts.get(-1, func() ([]part, error) { return nil, why })
	return lost
}
