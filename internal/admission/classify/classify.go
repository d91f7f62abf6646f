// Package classify gives each change its class: mark, ignored, routine, declared, note or added.
package classify

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/wildcard"
)

// Input is a write to a managed object.
type Input struct {
	gitops.Write

	Management *ownership.Management
	// Changes are the write's diff. A deletion is one change with an empty path.
	Changes []fields.Change
	// Replicas is the field that the object's scale subresource writes.
	Replicas fields.Path
	// FieldManager is the writer's, and ByPerson tells whether the writer may have chosen it to mislead.
	FieldManager string
	ByPerson     bool
	// ViaUI is set for an engine's UI, which writes back the status that it read.
	ViaUI bool
	// Records are the changes that windows have recorded on the object.
	Records []*v1alpha1.Change
	Hasher  *handedit.Hasher
	// Taken has, by path, the fields that Git sets and that a write outside any window has changed. It may be nil.
	Taken func() map[string]declared.Taking
}

// Change is a changed field with its class.
type Change struct {
	fields.Change
	gitops.Ruling

	// IgnoredBy names the rule, for the class ignored.
	IgnoredBy string
	// Drifted is set if the old value may not have been Git's.
	Drifted bool
	// WasGits is set if the old value was Git's, and the object will no longer show that.
	WasGits bool
}

// Result is the classed changes, without the server's bookkeeping and the guard's own keys.
type Result struct {
	Changes []Change
	// Autoscaler is the HPA that will override a change of replicas.
	Autoscaler string
	Restarts   bool
	// Faults are ignore rules that could not be used.
	Faults []error
}

type classifier struct {
	Input

	cluster    ownership.Cluster
	git        *declared.Fields
	autoscaler ownership.Autoscaler
	undoes     func(fields.Change) bool
}

// Write classes each change of a write.
func Write(ctx context.Context, known ownership.Cluster, input Input) Result {
	input.Changes = slice.Without(input.Changes, func(change fields.Change) bool {
		return change.Path.IsBookkeeping() || isRequestToGuard(input.Ref, change.Path)
	})
	c := classifier{
		Input: input, cluster: known,
		git:    declared.Read(known, input.Subject, input.Management, input.Records),
		undoes: handedit.Undoing(input.Old, input.Records, input.Hasher),
	}
	if slices.ContainsFunc(input.Changes, c.isReplicas) {
		c.autoscaler = known.Autoscaler(ctx, input.Ref)
	}
	rules := IgnoreRules(known, input.Subject, input.Management)
	ignored := ignore.Match(ctx, rules, ignore.Write{
		Old: input.Old, New: input.New, Changes: input.Changes, Manager: input.FieldManager, TrustManager: !input.ByPerson,
	})

	result := Result{Changes: make([]Change, 0, len(input.Changes)), Faults: ignored.Faults}
	for i, change := range input.Changes {
		result.Changes = append(result.Changes, c.class(change, ignored.Origins[i]))
		result.Restarts = result.Restarts || isRestartStamp(change.Path) && change.New != nil
		if c.isReplicas(change) && !scalesToZero(change) {
			result.Autoscaler = c.autoscaler.Name
		}
	}
	for _, forged := range c.forgeries(rules) {
		result.Changes = append(result.Changes, Change{Change: forged, Ruling: gitops.Ruling{Class: v1alpha1.ClassMark}})
	}
	return result
}

// IgnoreRules are all the rules that apply to an object, but for an HPA's replicas.
func IgnoreRules(known ownership.Cluster, subject gitops.Subject, management *ownership.Management) []ignore.Rule {
	rules := slices.Clip(management.Ignore)
	for _, rule := range known.Config.Ignore {
		if spec := ignore.Spec(rule); spec.Selects(subject.Ref) {
			rules = append(rules, spec.Rule("the chart's value ignore"))
		}
	}
	if text := subject.Old.Annotation(v1alpha1.AnnotationIgnoreFields); text != "" {
		rules = append(rules, ignore.FromAnnotation(text))
	}
	return rules
}

// class tries the classes in their order.
func (c *classifier) class(change fields.Change, ignoredBy string) Change {
	certainty := c.certainty(change)
	classed := Change{Change: change, Drifted: certainty == declared.Assumed || certainty == declared.Yes && c.git.TakenOver(change.Path)}
	isDeclared := certainty != declared.No
	mark := MarkAt(c.cluster, c.Subject, change.Path)
	if ignoredBy == "" && c.isReplicas(change) && c.autoscaler.FromGit && !scalesToZero(change) {
		ignoredBy = "HorizontalPodAutoscaler " + c.autoscaler.Name
	}
	ruling, ruled := c.enginesRuling(change, isDeclared)
	if len(change.Path) == 0 {
		if ruling, ruled = c.ruleOnDeletion(); c.Management.HoldsManaged {
			ignoredBy = ""
		}
	}

	switch {
	// An exemption that was set by hand may be taken off again.
	case mark == gitops.Tracking || mark == gitops.Exemption && (isDeclared || change.New != nil):
		classed.Class = v1alpha1.ClassMark
	case ignoredBy != "":
		classed.Class, classed.IgnoredBy = v1alpha1.ClassIgnored, ignoredBy
	case ruled:
		classed.Ruling = ruling
	case c.isRoutine(change, isDeclared):
		classed.Class = v1alpha1.ClassRoutine
	case isDeclared:
		classed.Class, classed.WasGits = v1alpha1.ClassDeclared, len(change.Path) > 0 && c.git.ShowsOnlyLive(change.Path)
	case c.isNote(change.Path):
		classed.Class = v1alpha1.ClassNote
	default:
		classed.Class = v1alpha1.ClassAdded
	}

	// An owner that was applied by hand has no other way to change.
	if c.Management.Relation == ownership.Root && (!ruled || ruling.Class == v1alpha1.ClassAdded) && classed.Class != v1alpha1.ClassIgnored {
		if mark == gitops.Tracking || c.isRoutineForAnyone(change) {
			classed.Class = v1alpha1.ClassRoutine
		} else {
			classed.Class = v1alpha1.ClassNote
		}
	}
	return classed
}

// certainty tells whether Git sets what a change is about.
func (c *classifier) certainty(change fields.Change) declared.Certainty {
	if len(change.Path) == 0 {
		return declared.Yes
	}
	certainty := c.git.Declares(change.Path)
	switch {
	case certainty != declared.No:
		return certainty
	// Zero switches off what Git does declare: the HPA.
	case c.isReplicas(change) && c.autoscaler.FromGit && scalesToZero(change):
		return declared.Assumed
	case c.ByPerson && c.Taken != nil && c.git.MayHaveLost(change.Path, c.isReplicas(change)) && c.git.HasLost(change.Path, c.Taken()):
		return declared.Assumed
	default:
		return declared.No
	}
}

// enginesRuling asks every engine, since one engine's owner may be managed by the other.
func (c *classifier) enginesRuling(change fields.Change, isDeclared bool) (gitops.Ruling, bool) {
	for _, adapter := range engines.All {
		if ruling, ok := adapter.Rule(c.Write, change, isDeclared); ok {
			return ruling, true
		}
	}
	return gitops.Ruling{}, false
}

func (c *classifier) isNote(path fields.Path) bool {
	if key, ok := path.MetadataKey(); ok {
		return !wildcard.MatchAny(c.cluster.Config.ProtectedKeys, key)
	}
	return !engines.IsOwner(c.Ref) && (path.Is("spec", "suspend") || path.Is("spec", "paused"))
}

func (c *classifier) isReplicas(change fields.Change) bool {
	return len(change.Path) > 0 && slices.Equal(change.Path, c.Replicas)
}

// scalesToZero matters because it switches an HPA off.
func scalesToZero(change fields.Change) bool { return change.New.Raw() == "0" }
