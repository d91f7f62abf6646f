package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// labelManagedBy marks the ConfigMaps that the plugin made, and may delete.
const labelManagedBy = "app.kubernetes.io/managed-by"

// place is where a window is kept.
type place struct {
	ref v1alpha1.ObjectRef
	// object is nil for a ConfigMap that is still to be created.
	object *unstructured.Unstructured
	// window is the one that is open there, or nil.
	window *windows.Window
	// options are those of the open window. On a ConfigMap, they also say what it stands for.
	options annotation.Options
	// plan is a rollback's, as its annotation has it.
	plan string
}

// readPlace reads an object that exists.
func (o *opener) readPlace(ctx context.Context, ref v1alpha1.ObjectRef, standsFor annotation.Options) (place, error) {
	object, err := windows.Get(ctx, o.cluster, ref)
	if err != nil {
		return place{}, err
	}
	p := place{ref: ref, object: object, options: standsFor}
	known := o.known
	if home := ref.HomeNamespace(); known.Partial && home != o.ns {
		if there, err := windows.Read(ctx, o.cluster, home); err == nil {
			known = there
		}
	}
	if window := known.OpenOn(object); isAnnotatedFor(object, window) {
		p.window = window
		p.options.AllowUI, p.options.Pause = window.Spec.UIAllowedBy != "", window.Spec.Pause != nil
	}
	return p, nil
}

func (o *opener) placeForNamespace(ctx context.Context) (place, error) {
	var candidates []v1alpha1.ObjectRef
	for _, window := range o.known.Open() {
		if window.Spec.Scope == v1alpha1.ScopeNamespace && window.Spec.Target.HomeNamespace() == o.ns {
			candidates = append(candidates, window.Spec.Target)
		}
	}
	candidates = append(candidates, v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Name: o.ns})
	return o.firstPlace(ctx, candidates, annotation.Options{WholeNamespace: true}, "gitonly-namespace")
}

// placeForApp prefers, for a pause, the window that pauses the app already. flags are repeated in any advice.
func (o *opener) placeForApp(ctx context.Context, pauses bool, flags ...string) (place, error) {
	app, _ := annotation.ParseApp(o.target.app)
	owners, restricted, err := windows.FindOwners(ctx, o.cluster, app, o.ns)
	switch {
	case err != nil:
		return place{}, err
	case len(owners) > 1:
		var commands []string
		for _, owner := range owners {
			exact := annotation.App{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
			commands = append(commands, o.gitonly(o.ns, o.verb, append([]string{"--app", exact.String(), "--for", o.length, "--reason", o.reason}, flags...)...))
		}
		return place{}, whichApp(app, commands)
	case len(owners) == 0 && !restricted:
		return place{}, fmt.Errorf("no Application, ApplicationSet, Kustomization or HelmRelease is called %s. "+
			"If it lives in another cluster, use break-glass with TYPE/NAME or --whole-namespace", o.target.app)
	}
	var paused, nearby []v1alpha1.ObjectRef
	for _, window := range o.known.Open() {
		switch {
		case window.Spec.Scope != v1alpha1.ScopeOwner || !app.Is(window.Spec.Owner):
		case pauses && window.Spec.Pause != nil:
			paused = append(paused, window.Spec.Target)
		case window.OnConfigMap() && window.Namespace == o.ns:
			nearby = append(nearby, window.Spec.Target)
		}
	}
	name := notInNames.ReplaceAllString("gitonly-app-"+strings.ToLower(app.String()), "-")
	return o.firstPlace(ctx, slices.Concat(paused, owners, nearby), annotation.Options{App: app}, strings.Trim(name[:min(len(name), 200)], "-"))
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// firstPlace is the first candidate on which the user may open a window, or else the ConfigMap of a name.
func (o *opener) firstPlace(ctx context.Context, candidates []v1alpha1.ObjectRef, standsFor annotation.Options, name string) (place, error) {
	for _, ref := range candidates {
		options := annotation.Options{}
		if ref.Kind == "ConfigMap" {
			options = standsFor
		}
		p, err := o.readPlace(ctx, ref, options)
		if err == nil {
			var answer *rehearsal
			if answer, err = o.dryRun(ctx, p.object, o.annotations(p)); err == nil && (answer == nil || !answer.NoResponder) {
				return p, nil
			}
		}
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return place{}, o.explain(err, ref)
		}
	}

	ref := v1alpha1.ObjectRef{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: o.ns, Name: name}
	if err := o.need(ctx, right{[]string{"create", "get", "patch"}, v1alpha1.ObjectRef{Kind: ref.Kind, Resource: ref.Resource, Namespace: o.ns}}); err != nil {
		return place{}, o.withResponderBinding(ctx, fmt.Errorf("this window would be kept on %s, but %w", ref, err), o.ns)
	}
	p, err := o.readPlace(ctx, ref, standsFor)
	switch {
	case apierrors.IsNotFound(err):
		return place{ref: ref, options: standsFor}, nil
	case err == nil && !isPluginsOwn(p.object):
		return p, fmt.Errorf("this window would be kept on %s, but that exists and is not gitonly's. Rename it, or name the objects as TYPE/NAME", ref)
	default:
		return p, err
	}
}

func isPluginsOwn(object *unstructured.Unstructured) bool {
	return object.GetKind() == "ConfigMap" && object.GetLabels()[labelManagedBy] == fieldManager
}

// createConfigMap also succeeds if another responder has just created it.
func (r *responder) createConfigMap(ctx context.Context, ref v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
	object := windows.Stub(ref)
	object.SetLabels(map[string]string{labelManagedBy: fieldManager})
	err := r.cluster.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		return windows.Get(ctx, r.cluster, ref)
	}
	if err != nil {
		return nil, fmt.Errorf("no window was opened, because %s, on which it would be kept, cannot be created: %w", ref, err)
	}
	return object, nil
}

// discard deletes a ConfigMap of the plugin's that has no window, unless someone has written to it since it was read.
func (r *responder) discard(ctx context.Context, object *unstructured.Unstructured) {
	if isPluginsOwn(object) && object.GetAnnotations()[v1alpha1.AnnotationBreakGlass] == "" {
		// One that stays is empty, and the next window uses it.
		_ = r.cluster.Delete(context.WithoutCancel(ctx), object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())})
	}
}
