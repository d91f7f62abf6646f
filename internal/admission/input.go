package admission

import (
	"cmp"
	"context"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// policyInput gathers the facts that a verdict may rest on.
func (e *evaluation) policyInput(ctx context.Context, w write, use windowUse, classes classify.Result) (*policy.Input, error) {
	object, settings := w.Ref, e.Cluster.Config
	none := []policy.Change{}
	input := &policy.Input{
		Time: timetext.Format(e.Now), Operation: w.request.Operation, Subresource: w.request.Subresource, DryRun: w.request.DryRun,
		Object: policy.Object{
			Group: object.Group, Version: object.Version, Kind: object.Kind, Resource: object.Resource, Namespace: object.Namespace, Name: object.Name,
			Labels: w.shownKeys("labels"), Annotations: w.shownKeys("annotations"),
		},
		Actor: policy.Actor{
			Kind: string(w.actor.Kind), Name: w.actor.Name, Groups: append([]string{}, w.actor.Groups...),
			FieldManager: w.actor.FieldManager, UI: w.actor.UI, Emergency: w.actor.Emergency, StartedBy: string(w.actor.Origin),
		},
		Changes:    policy.Changes{Mark: none, Ignored: none, Routine: none, Declared: none, Note: none, Added: none},
		Autoscaler: classes.Autoscaler, Window: use.facts,
		Settings: policy.Settings{
			Mode: string(settings.Mode), NamespaceMode: string(e.Cluster.NamespaceMode(w.modeFrom)), Additions: string(settings.Additions),
		},
	}
	// A spoke must be told why its request is refused, and the link passes on no warning.
	if use.asksForTime() && e.relayedBy(w) != nil {
		input.Settings.NamespaceMode = string(config.ModeEnforce)
	}
	if management := w.management; management != nil {
		owner := management.Owner
		input.Owner = &policy.Owner{Engine: owner.Engine, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name, Standing: string(management.Relation)}
	}
	for _, change := range classes.Changes {
		class := input.Changes.Of(string(change.Class))
		*class = append(*class, message.Show(object, change.Change))
		if (change.Class == v1alpha1.ClassAdded || change.Class == v1alpha1.ClassNote) && !change.Path.Under("metadata") {
			input.AddsOutsideMetadata = true
		}
	}
	if w.isCreation() {
		input.Creation = &policy.Creation{Rule: string(e.Cluster.CreatesIn(object.Namespace)), RunsOnce: classify.RunsOnce(object)}
	}
	if !object.IsNamespace() || w.isDeletion() {
		return input, nil
	}

	var err error
	_, invalid := config.ParseMode(w.New.Label(v1alpha1.LabelMode))
	if input.ModeChange, err = e.labelChange(ctx, w, v1alpha1.LabelMode, invalid == nil); err != nil {
		return input, err
	}
	input.CreatesChange, err = e.labelChange(ctx, w, v1alpha1.LabelCreates, v1alpha1.Creates(w.New.Label(v1alpha1.LabelCreates)).Valid())
	return input, err
}

// labelChange is nil unless the write changes that one of a Namespace's settings. Taking one off is always valid.
func (e *evaluation) labelChange(ctx context.Context, w write, label string, isValid bool) (change *policy.LabelChange, err error) {
	if from, to := w.Old.Label(label), w.New.Label(label); from != to {
		change = &policy.LabelChange{From: from, To: credential.Redact(to), Valid: isValid || to == ""}
		change.Permitted, err = e.hasVerb(ctx, w, v1alpha1.VerbConfigure, w.Ref.Name)
	}
	return change, err
}

// shownKeys are the object's labels or annotations, less anything secret. In a create they are the new object's.
func (w write) shownKeys(place string) map[string]string {
	shown := map[string]string{}
	members := cmp.Or(w.Old.Value, w.New.Value).Get("metadata", place).Members()
	for i := range members {
		if key := members[i].Key; !engines.IsSecretField(w.Ref, fields.Of("metadata", place, key)) {
			value := credential.Replace("["+key+"]", members[i].Value().Text(), func(string) any { return credential.Hidden })
			shown[strings.Clone(key)], _ = value.(string)
		}
	}
	return shown
}
