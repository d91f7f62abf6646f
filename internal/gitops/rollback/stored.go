package rollback

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// These bound a plan in an annotation and in a record.
const (
	mostBytes      = 16 << 10
	mostImages     = 10
	mostNamespaces = 100
	longestName    = 253
)

// imageName leaves no room for a password before the host.
var imageName = regexp.MustCompile(`^[\w./:${}-]{1,255}(@sha\d+:[0-9a-f]{1,128})?$`)

// cleaned keeps of a step only names.
func cleaned(step v1alpha1.RollbackStep) v1alpha1.RollbackStep {
	name := func(text string) string { return plain.Shorten(plain.Line(text), longestName) }
	images := func(all []string) (kept []string) {
		for _, image := range all[:min(len(all), mostImages)] {
			if !imageName.MatchString(image) {
				image = "(hidden)"
			}
			kept = append(kept, image)
		}
		return kept
	}
	object := step.Object
	step.Object = v1alpha1.ObjectRef{Group: name(object.Group), Kind: name(object.Kind), Namespace: name(object.Namespace), Name: name(object.Name)}
	step.From, step.To = images(step.From), images(step.To)
	return step
}

// Bounded is as much of a plan as a record takes. Steps that destroy data are the last to be left out, and then images and deletions.
func Bounded(plan *v1alpha1.RollbackPlan) *v1alpha1.RollbackPlan {
	urgency := func(step v1alpha1.RollbackStep) int {
		return slices.Index([]bool{step.Data && step.Action != v1alpha1.ActionKeep, rank(step) < 0, step.Data, step.Action == v1alpha1.ActionDelete, true}, true)
	}
	bounded := &v1alpha1.RollbackPlan{
		More: plan.More, Namespaces: plan.Namespaces[:min(len(plan.Namespaces), mostNamespaces)],
		Unknown: plain.Shorten(plain.Line(credential.Redact(plan.Unknown)), 500),
	}
	room := mostBytes
	for _, step := range slices.SortedStableFunc(slices.Values(plan.Steps), func(a, b v1alpha1.RollbackStep) int { return cmp.Compare(urgency(a), urgency(b)) }) {
		if room -= len(encode(step)); room < 0 {
			bounded.More++
		} else {
			bounded.Steps = append(bounded.Steps, step)
		}
	}
	slices.SortStableFunc(bounded.Steps, inOrder)
	return bounded
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // A plan holds nothing that cannot be encoded.
	return string(encoded)
}

// Format is the value of the annotation that brings a plan to the guard.
func Format(plan *v1alpha1.RollbackPlan) string { return encode(Bounded(plan)) }

// Parse reads that annotation. The plan is nil if there is none.
func Parse(text string) (*v1alpha1.RollbackPlan, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > 2*mostBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", 2*mostBytes)
	}
	var sent v1alpha1.RollbackPlan
	if json.Unmarshal([]byte(text), &sent) != nil || sent.More < 0 {
		return nil, errors.New("it is not a rollback's plan in JSON")
	}
	for _, step := range sent.Steps {
		if !slices.Contains(actions, step.Action) {
			return nil, fmt.Errorf("%q is not one of the actions %s", plain.Shorten(string(step.Action), 30), actions)
		}
	}
	plan := NewPlan(sent.Steps)
	plan.More, plan.Unknown = sent.More, sent.Unknown
	if len(sent.Steps) == 0 && len(sent.Namespaces) > 0 {
		plan.Unknown = cmp.Or(plan.Unknown, "which objects change")
	}
	for _, namespace := range sent.Namespaces {
		plan.Namespaces = append(plan.Namespaces, plain.Shorten(plain.Line(namespace), longestName))
	}
	plan.Namespaces = slice.SortedSet(plan.Namespaces)
	return Bounded(plan), nil
}
