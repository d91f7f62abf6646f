package admission

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
)

const createsPass = "Creates pass, unless their namespace has the label " + v1alpha1.LabelCreates + "."

// planCreation judges a new object in a namespace that asks for that. Only the mutating stage sees one.
func (e *evaluation) planCreation(ctx context.Context, request *wire.Request) (Plan, error) {
	w := e.readCreation(request)
	if e.Cluster.CreatesIn(w.Ref.Namespace) == "" || request.Subresource != "" || !filter.IsKept(w.Ref) || e.Filter.IsOwnObject(w.Ref) {
		return Plan{NotJudged: createsPass}, nil
	}
	if w.actor = e.identify(ctx, w); w.actor.Kind == actor.Engine || w.actor.Kind == actor.System || classify.IsEnginesOwnCreation(w.Write) {
		return Plan{NotJudged: alwaysPasses}, nil
	}
	// No policy may keep a responder from opening a window.
	if classify.IsPlaceForWindow(w.Write) {
		if mayOpen, err := e.hasVerb(ctx, w, v1alpha1.VerbUse, w.Ref.Namespace); mayOpen || err != nil {
			return Plan{NotJudged: "A responder may create the ConfigMap that a window is kept on."}, err
		}
	}

	windows := e.windowsOver(ctx, w, func(breakglass.View) bool { return w.actor.Kind == actor.Person })
	if w.actor.UI {
		windows = windows.AllowingUI()
	}
	j, err := e.judgeWhole(ctx, w, v1alpha1.ClassAdded, e.windowForCreation(w, windows), w.Ref.Namespace)
	if err != nil || e.Policy == nil {
		return Plan{Classes: j.classes}, err
	}
	plan := e.planWhole(j)
	if j.decision.UnderWindow && !request.DryRun {
		admitted := breakglass.CreationAdmitted{Object: w.Ref, By: j.responder(), At: metav1.NewTime(e.Now)}
		plan.Windows, plan.Window = windows, &WindowUpdate{Record: j.use.record, Events: []breakglass.Event{admitted}}
	}
	return plan, nil
}

// readCreation names an object that has only a generateName with a * for the rest. It has no UID yet.
func (e *evaluation) readCreation(request *wire.Request) write {
	ref, metadata := request.Object, request.New.Get("metadata")
	ref.Namespace, ref.Name = metadata.Get("namespace").Text(), cmp.Or(metadata.Get("name").Text(), metadata.Get("generateName").Text()+"*")
	return write{
		Write:   gitops.Write{Subject: gitops.Subject{Ref: ref, Old: request.Old}, New: request.New, User: request.User.Name},
		request: request, stage: Mutate, manager: managerOf(request), modeFrom: ref.Namespace, actor: e.Directory.Identify(request.User, request.FieldManager, ""),
	}
}

// windowForCreation takes any window in the namespace, since a fix often needs a new object, such as a ConfigMap to refer to.
// A window on an owner is in the namespaces that the owner deploys to. A Helm revision also goes with any window on its release.
func (e *evaluation) windowForCreation(w write, windows breakglass.View) *v1alpha1.BreakGlass {
	release := e.Cluster.ResolveRelease(gitops.Subject{Ref: w.Ref, Old: w.New})
	return windows.OpenWhere(w.actor.Name, func(record *v1alpha1.BreakGlass) bool {
		spec := &record.Spec
		switch {
		case release != nil && spec.Owner != nil && *spec.Owner == release.Owner, spec.Target.SameName(w.Ref):
			return true
		case spec.Scope != v1alpha1.ScopeOwner || record.OnConfigMap() || spec.Owner == nil:
			return spec.Target.HomeNamespace() == w.Ref.Namespace
		default:
			owner := e.Cluster.Owners.Get(*spec.Owner)
			return owner != nil && owner.InCluster && slices.Contains(owner.Reach(), w.Ref.Namespace)
		}
	})
}
