package cli

import (
	"context"
	"encoding/json"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/plain"
)

// adviseSync is for an Application that is Synced at a new commit. Argo CD then writes nothing, so the
// guard has not seen whether that commit has the fix.
func (r *responder) adviseSync(ctx context.Context, owner v1alpha1.OwnerRef) {
	r.say("  %s is Synced at a newer commit, but that does not show whether Git has the unconfirmed changes.", owner)
	if operation, permitted := r.syncOperation(ctx, owner); permitted {
		r.say("  If you have pushed them, a sync will settle it:  %s",
			r.kubectl(owner.Namespace, "patch", "application.argoproj.io/"+owner.Name, "--type", "merge", "-p", operation))
	} else {
		r.say("  If you have pushed them, a sync will settle it. Use Argo CD's UI, or ask someone who may to run:  argocd app sync %s",
			plain.ShellWord(owner.Namespace+"/"+owner.Name))
	}
}

// syncOperation is a patch that starts a sync. Argo CD takes the sync options from the operation, so they are copied into it.
func (r *responder) syncOperation(ctx context.Context, owner v1alpha1.OwnerRef) (patch string, permitted bool) {
	ref := v1alpha1.ObjectRef{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application", Namespace: owner.Namespace, Name: owner.Name}
	app, err := windows.Get(ctx, r.cluster, ref)
	access := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Group: ref.Group, Resource: "applications", Namespace: ref.Namespace, Name: ref.Name},
	}}
	if err != nil || r.cluster.Create(ctx, access) != nil {
		return "", false
	}
	sync := map[string]any{}
	if options, _, _ := unstructured.NestedStringSlice(app.Object, "spec", "syncPolicy", "syncOptions"); len(options) > 0 {
		sync["syncOptions"] = options
	}
	encoded, err := json.Marshal(map[string]any{"operation": map[string]any{"sync": sync}})
	return string(encoded), err == nil && access.Status.Allowed
}
