// Package preview works out what a rollback would do, by rendering both revisions with the user's own git and helm. It changes nothing.
package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

// Previewer reads Git and the cluster with the user's rights.
type Previewer struct {
	gitedit.Options

	Mapper meta.RESTMapper
}

// App is one owner that a rollback brings to an earlier revision.
type App struct {
	Owner  v1alpha1.OwnerRef
	Recipe gitops.Recipe
	// Manifest is nil under Argo CD.
	Manifest map[string]any
	// Contents are known only under Flux, where the responder may read the owner.
	Contents gitops.Contents
}

// ReadPinned reads an owner whose source is to be pinned, and that source. url stands in for a source that the user may not read,
// such as a chart's repository, which no rollback needs a right on.
func (p Previewer) ReadPinned(ctx context.Context, ref v1alpha1.OwnerRef, url, deployed, earlier string) (App, error) {
	owner, err := p.read(ctx, engines.ObjectOf(ref))
	if err != nil {
		return App{Owner: ref}, err
	}
	app, pinner := App{Owner: ref, Manifest: owner.Unstructured(), Contents: engines.KindOf(ref).Contents(owner)}, engines.Pinner()
	source, err := p.read(ctx, pinner.SourceRef(owner))
	if err != nil && url == "" {
		return app, err
	}
	app.Recipe = pinner.Recipe(owner, source, url, deployed, earlier)
	return app, nil
}

func (p Previewer) read(ctx context.Context, object v1alpha1.ObjectRef) (*fields.Object, error) {
	content, err := p.Cluster.Get(ctx, object)
	if err != nil {
		return nil, err
	}
	return fields.ObjectFrom(content)
}

// Steps lists what a rollback does to an app's objects.
func (p Previewer) Steps(ctx context.Context, app App, deleteData bool) (steps []v1alpha1.RollbackStep, err error) {
	pauser := engines.PauserOf(&app.Owner)
	deployed, err := p.render(ctx, pauser, app, app.Recipe.Deployed)
	if err != nil {
		return nil, err
	}
	earlier, err := p.render(ctx, pauser, app, app.Recipe.Earlier)
	if err != nil {
		return nil, err
	}
	_, canSkip := pauser.(gitops.Rehearser)
	rules, all := rollback.Rules{Prunes: app.Recipe.Prunes, DeleteData: deleteData, CanSkip: canSkip}, maps.Clone(deployed)
	maps.Copy(all, earlier)
	for object, manifest := range all {
		before, after := deployed[object], earlier[object]
		isSame := before != nil && after != nil && reflect.DeepEqual(before.Unstructured(), after.Unstructured())
		if isSame {
			continue
		}
		// What runs may differ from the deployed revision, after a fix. An object that cannot be read is taken to be as Git had it.
		if app.Manifest == nil || app.Contents.Local {
			if live, err := p.read(ctx, object); err == nil {
				before = live
			}
		}
		d := rollback.Difference{Object: object, Action: v1alpha1.ActionChange, Before: images(before), After: images(after), LeftGit: deployed[object] == nil}
		if before == nil {
			d.Action = v1alpha1.ActionCreate
		} else if after == nil {
			d.Action, manifest = v1alpha1.ActionDelete, before
		}
		_, d.NeverPruned = pauser.Treats(app.Owner, manifest)
		d.HoldsData = rollback.HoldsData(object, manifest)
		steps = append(steps, rules.Step(d))
	}
	return steps, ctx.Err()
}

func images(object *fields.Object) []string {
	return rollback.Images(object, "containers", "initContainers")
}

// render leaves out hooks.
func (p Previewer) render(ctx context.Context, treats gitops.Rollbacker, app App, sources []v1alpha1.Source) (map[v1alpha1.ObjectRef]*fields.Object, error) {
	for _, source := range sources {
		if !gitedit.IsPackagedChart(source) && !gitops.IsCommit(source.Revision) {
			return nil, fmt.Errorf("%s is neither a chart's version nor the whole hash of a Git commit", source.Revision)
		}
	}
	documents, err := gitedit.Render(ctx, p.Options, gitedit.App{
		Owner: app.Owner, Sources: sources, Manifest: app.Manifest, Recurse: app.Recipe.Recurse, Namespace: app.Recipe.Namespace,
	})
	if err != nil {
		return nil, err
	}
	manifests := make([]*fields.Object, len(documents))
	for i, document := range documents {
		if manifests[i], err = fields.ObjectFrom(document); err != nil {
			return nil, err
		}
	}
	objects := map[v1alpha1.ObjectRef]*fields.Object{}
	for _, manifest := range manifests {
		if asHook, _ := treats.Treats(app.Owner, manifest); asHook {
			continue
		}
		object := p.name(manifest, app.Recipe.Namespace, manifests)
		if identity := object.Namespace + object.Name; strings.Contains(identity, "${") || strings.Contains(identity, "(hidden)") {
			return nil, errors.New("the name of a " + object.Kind + " comes from a Secret, or from a ConfigMap that you may not read")
		}
		objects[object] = manifest
	}
	return objects, nil
}

// name gives an object the namespace that the engine would. all may define its kind.
func (p Previewer) name(manifest *fields.Object, namespace string, all []*fields.Object) v1alpha1.ObjectRef {
	kind := schema.FromAPIVersionAndKind(manifest.Get("apiVersion").Text(), manifest.Get("kind").Text()).GroupKind()
	object := v1alpha1.ObjectRef{Group: kind.Group, Kind: kind.Kind, Name: manifest.Get("metadata", "name").Text()}
	mapping, err := p.Mapper.RESTMapping(kind)
	isClusterScoped := err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot || err != nil && slices.ContainsFunc(all, func(crd *fields.Object) bool {
		spec := crd.Get("spec")
		return spec.Get("scope").Text() == "Cluster" && spec.Get("group").Text() == kind.Group && spec.Get("names", "kind").Text() == kind.Kind
	})
	if !isClusterScoped {
		if object.Namespace = manifest.Get("metadata", "namespace").Text(); object.Namespace == "" {
			object.Namespace = namespace
		}
	}
	return object
}
