package gitedit

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/slice"
)

// census gathers the apps that can be seen.
type census struct {
	*Draft
	// sought is the name of an owner that must be found even if it reads no file.
	sought string
	apps   []*app
	isIn   map[*app]bool
	// expanded are the files of the apps whose owners have been gathered.
	expanded places
}

// fleet is every app that may read a checkout: those that Git declares at any depth, those that the user may read in the cluster, and
// those that the guard has named. An overlay or a values file that none of those uses stands in for an app that cannot be seen.
func (d *Draft) fleet(ctx context.Context, sought string) []*app {
	if sought != "" {
		return d.takeCensus(ctx, sought)
	}
	apps, _ := d.fleets.get([3]int{len(d.checkouts), len(d.own) + len(d.neighbours), d.unknowns.Learned()}, func() ([]*app, error) {
		return d.takeCensus(ctx, ""), nil
	})
	return apps
}

func (d *Draft) takeCensus(ctx context.Context, sought string) []*app {
	d.options.Progress("Looking for the repository's other apps")
	c := &census{Draft: d, sought: sought, isIn: map[*app]bool{}, expanded: places{}}
	for _, own := range d.own {
		for a := own; a != nil; a = a.parent {
			c.add(ctx, a, a != own)
		}
	}
	for _, in := range d.writable() {
		c.addDeclaredIn(ctx, in)
	}
	if sought != "" {
		return c.apps
	}
	c.apps = append(c.apps, d.liveOwners(ctx)...)
	for _, neighbour := range d.neighbours {
		sketch := kindOf(neighbour.Owner).sketch(neighbour.Owner, neighbour.Sources)
		c.apps = append(c.apps, &app{Draft: d, ref: neighbour.Owner, standing: sketch, isSketch: true, recorded: neighbour.Sources, isFromCluster: true})
	}
	c.addUnclaimed(ctx)
	return c.apps
}

// add renders an app only if it may deploy owners.
func (c *census) add(ctx context.Context, a *app, isParent bool) {
	if !c.isIn[a] {
		c.isIn[a], c.apps = true, append(c.apps, a)
	} else if !isParent {
		return
	}
	if a.isImagined || !isParent && !isSet(a.ref) && !c.mayDeployOwners(ctx, a) {
		return
	}
	children, err := a.childApps(ctx)
	if err == nil {
		maps.Copy(c.expanded, a.reads(ctx))
	}
	for _, child := range children {
		c.add(ctx, child, false)
	}
}

func (c *census) mayDeployOwners(ctx context.Context, a *app) bool {
	for file := range a.reads(ctx) {
		if file.in.fixed == nil && c.declaresReader(file.in.surveyed().owners[file.name]) {
			return true
		}
	}
	return false
}

// declaresReader leaves out the many files that have only owners with charts from registries, whose parents show any change to them.
func (c *census) declaresReader(content []byte) bool {
	return content != nil && (!hasOnlyPackagedCharts(content) || c.sought != "" && bytes.Contains(content, []byte(c.sought)))
}

// addDeclaredIn starts from the files that no other owner deploys, and ends with any that are left, as in a circle.
func (c *census) addDeclaredIn(ctx context.Context, in *checkout) {
	owners := in.surveyed().owners
	files := slice.Where(slices.Sorted(maps.Keys(owners)), func(name string) bool { return c.declaresReader(owners[name]) && !c.expanded[place{in, name}] })
	isDeployed, deploysItself := map[string]bool{}, map[string]bool{}
	for _, name := range files {
		children, _ := c.fileStandIn(in, name).childApps(ctx) // A template has none.
		for _, child := range children {
			for file := range child.reads(ctx) {
				if file == (place{in, name}) {
					deploysItself[name] = true
				} else if file.in == in {
					isDeployed[file.name] = true
				}
			}
		}
	}
	for _, wasDeployed := range []bool{false, true} {
		for _, name := range files {
			if isDeployed[name] != wasDeployed || c.expanded[place{in, name}] {
				continue
			}
			root := c.fileStandIn(in, name)
			overlays := in.surveyed().topOverlays
			overlay := slices.IndexFunc(overlays, func(dir string) bool { return c.overlayStandIn(in, dir).reads(ctx)[place{in, name}] })
			if chart := in.chartOfTemplate(name); chart != "" {
				root = c.chartStandIn(in, chart, "")
			} else if overlay >= 0 && !deploysItself[name] {
				root = c.overlayStandIn(in, overlays[overlay])
			}
			c.add(ctx, root, !c.isIn[root])
		}
	}
}

func (c *census) addUnclaimed(ctx context.Context) {
	claimed := places{}
	for _, a := range c.apps {
		maps.Copy(claimed, a.reads(ctx))
	}
	for _, in := range c.writable() {
		for _, dir := range in.surveyed().topOverlays {
			if !claimed[place{in, in.kustomizationIn(dir)}] {
				c.apps = append(c.apps, c.overlayStandIn(in, dir))
			}
		}
	}
	for _, own := range c.own {
		for file := range own.reads(ctx) {
			if dir := path.Dir(file.name); path.Base(file.name) == "Chart.yaml" && file.in.fixed == nil {
				for _, name := range file.in.valuesLike(path.Join(dir, "values.yaml"), claimed) {
					c.apps = append(c.apps, c.chartStandIn(file.in, dir, path.Base(name)))
				}
			}
		}
	}
}

// valuesLike are the files beside a values file that set some of its values, and that no app is known to read.
func (c *checkout) valuesLike(name string, claimed places) []string {
	return slice.Where(c.filesBelow(path.Dir(name)), func(other string) bool {
		if path.Dir(other) != path.Dir(name) || other == name || !isManifest(other) || isHidden(path.Base(other)) || claimed[place{c, other}] {
			return false
		}
		values, like := c.document(other), c.document(name)
		return values != nil && values["apiVersion"] == nil && (len(like) == 0 || len(helm.Merge(values, like)) < len(values)+len(like))
	})
}

// liveOwners are those that the user may list, and that read files themselves.
func (d *Draft) liveOwners(ctx context.Context) (owners []*app) {
	for _, kind := range slice.Without(engines.OwnerKinds, func(kind *gitops.OwnerKind) bool { return kind.Generator }) {
		objects, _ := d.list(ctx, v1alpha1.ObjectRef{Group: kind.Group, Kind: kind.Kind}, nil) // Few responders may.
		for _, object := range objects {
			_, ref := engines.AsOwner(identify(object).ref())
			owners = append(owners, d.standIn(ref.String(), func() *app { return &app{Draft: d, ref: ref, standing: object, isFromCluster: true} }))
		}
	}
	return owners
}

func (d *Draft) list(ctx context.Context, kind v1alpha1.ObjectRef, labels map[string]string) ([]map[string]any, error) {
	return d.lists.get(kind, func() ([]map[string]any, error) { return d.options.Cluster.List(ctx, kind, labels) })
}

func (d *Draft) standIn(key string, create func() *app) *app {
	if d.standIns[key] == nil {
		d.standIns[key] = create()
	}
	return d.standIns[key]
}
