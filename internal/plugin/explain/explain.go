// Package explain says what the guard makes of an object. It asks the guard's own packages, and decides nothing itself.
package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// Unmanaged is the relation of an object that no engine manages.
const Unmanaged ownership.Relation = "unmanaged"

// Explanation is what -o prints. Scripts rely on it: add fields, never change one.
type Explanation struct {
	Object   v1alpha1.ObjectRef `json:"object"`
	Relation ownership.Relation `json:"standing"`
	Owner    *v1alpha1.OwnerRef `json:"owner,omitempty"`
	Sources  []v1alpha1.Source  `json:"sources"`

	// Mode applies to the object. ModeFrom is namespace, cluster, or default if the guard's settings are unknown.
	Mode      config.Mode      `json:"mode"`
	ModeFrom  string           `json:"modeFrom"`
	Additions config.Additions `json:"additions"`

	Autoscaler  string       `json:"autoscaler,omitempty"`
	IgnoreRules []IgnoreRule `json:"ignoreRules"`
	Fields      []Field      `json:"fields"`
	// Deletion is the class of deleting the object.
	Deletion v1alpha1.Class `json:"deletion,omitempty"`
	// Notes say where the guard may know better.
	Notes []string `json:"notes"`

	// Windows are open over the object, or have left it unsettled. They are among Records.
	Windows []*windows.Window `json:"-"`
	Records *windows.Records  `json:"-"`
	// WindowsKnown is false if the user may not see every window.
	WindowsKnown bool `json:"-"`
}

// IgnoreRule is a rule that applies to the object.
type IgnoreRule struct {
	Origin string `json:"origin"`
	// JSONPointers has the empty pointer if the whole object is ignored.
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// Object explains the object that a reference names. Only the right to get that object is needed.
func Object(ctx context.Context, s *session.Session, ref v1alpha1.ObjectRef) (*Explanation, error) {
	api, source := s.Client, s.Source
	subject, err := read(ctx, api, source, ref)
	if err != nil {
		return nil, err
	}
	guard := FindGuard(ctx, api)
	known := ownership.New(catalog.New(), guard.Config, source)
	unknown, seesAll, err := load(ctx, api, source, known, subject)
	if err != nil {
		return nil, err
	}

	e := &Explanation{
		Object: subject.Ref, Relation: Unmanaged, Additions: guard.Config.Additions,
		Sources: []v1alpha1.Source{}, IgnoreRules: []IgnoreRule{}, Fields: []Field{}, Notes: []string{},
	}
	e.setMode(guard, known.NamespaceMode(ref.HomeNamespace()))
	mayBeHidden := slices.ContainsFunc(engines.OwnerKinds, func(kind *gitops.OwnerKind) bool { return slices.Contains(unknown, kind.Resource) })
	e.noteUnknown(unknown)
	e.readRecords(ctx, s)

	management, fault := known.Resolve(ctx, subject)
	if management != nil && management.IsUnseen && management.Relation == ownership.Managed && (!mayBeHidden || s.OwnerContext != "") {
		if management, err = e.lookFurther(ctx, s, known, subject, management); err != nil {
			return nil, err
		}
	}
	if fault != nil {
		e.note("%v.", fault)
	}
	if management == nil && (ref.IsNamespace() || catalog.CRDs.Is(ref)) {
		management = e.lookInside(ctx, known, source, subject, seesAll)
	}
	if management != nil {
		e.describe(ctx, known, subject, management)
		if guard.LeavesOut(ref.Group) {
			e.note("The chart's value webhook.apiGroups leaves out the group %q, so this object's edits do not reach the guard.", ref.Group)
		}
	}
	if management != nil || ref.IsNamespace() {
		e.Windows = windowsOver(e.Records, subject, e.Owner)
	}
	return e, nil
}

func read(ctx context.Context, api client.Client, source *catalog.Source, ref v1alpha1.ObjectRef) (gitops.Subject, error) {
	mapping, err := api.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, ref.Version)
	if err != nil {
		return gitops.Subject{}, err
	}
	object, err := source.Read(ctx, mapping.Resource, ref.Namespace, ref.Name)
	if err != nil {
		return gitops.Subject{}, err
	}
	ref.Resource, ref.UID = mapping.Resource.Resource, types.UID(object.Get("metadata", "uid").Text())
	return gitops.Subject{Ref: ref, Old: object}, nil
}

func (e *Explanation) note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

func (e *Explanation) setMode(guard *Guard, ofNamespace config.Mode) {
	e.Mode, e.ModeFrom = guard.Config.Mode, "default"
	switch {
	case ofNamespace != "":
		e.Mode, e.ModeFrom = ofNamespace, "namespace"
	case guard.Configured:
		e.ModeFrom = "cluster"
	}
	const assumed = "The chart's defaults are assumed for the mode and for the value ignore."
	switch {
	case guard.WebhooksErr == nil && !guard.Registered():
		e.note("The guard is not installed, so nothing is denied. This is what it would make of the object.")
	case guard.ConfigFault != nil:
		e.note("The guard's settings cannot be used: %v. %s", guard.ConfigFault, assumed)
	case guard.ConfigErr != nil:
		e.note("The guard's settings could not be read: %v. %s", guard.ConfigErr, assumed)
	case !guard.Configured:
		e.note("The guard's settings were not found, so it may not be installed. %s", assumed)
	}
	for _, fault := range guard.Faults {
		e.note("One of the guard's settings cannot be used: %s", fault)
	}
	if len(guard.Config.Policies) > 0 {
		e.note("This cluster has policies of its own, which may deny more.")
	}
}

func (e *Explanation) noteUnknown(resources []string) {
	for _, part := range [][2]string{
		{"namespaces", "a mode that the namespace sets is not shown"},
		{"horizontalpodautoscalers", "replicas that an autoscaler sets may be ignored after all"},
	} {
		if at := slices.Index(resources, part[0]); at >= 0 {
			resources = slices.Delete(resources, at, at+1)
			e.note("You may not read %s, so %s.", part[0], part[1])
		}
	}
	if len(resources) > 0 {
		e.note("You may not list %s in all namespaces. The guard may, so it can know of an owner, a source or ignore rules that are missing here.",
			strings.Join(resources, ", "))
	}
}

func (e *Explanation) readRecords(ctx context.Context, s *session.Session) {
	records, err := ReadRecords(ctx, s, e.Object.HomeNamespace())
	e.Records, e.WindowsKnown = records, err == nil && !records.Partial
	if err != nil {
		e.note("Windows are not shown: %v.", err)
	} else if records.Partial {
		e.note("You may see only this namespace's windows. One on the owner is kept in the owner's namespace.")
	}
}

func (e *Explanation) describe(ctx context.Context, known ownership.Cluster, subject gitops.Subject, management *ownership.Management) {
	e.Relation, e.Owner, e.Sources = management.Relation, &management.Owner, append(e.Sources, management.Sources...)
	e.noteHub(management)
	if why := filter.NeverSent(subject.Ref); why != "" {
		e.note("This kind cannot be guarded or held: %s. Nothing denies a change to it, and the engine may undo one.", why)
		return
	}
	inspector := NewInspector(known, subject, management, ChangesOn(e.Records, subject.Ref))
	e.Deletion = inspector.Deletion(ctx)
	if management.Relation == ownership.Container {
		return // Only its deletion is judged.
	}

	e.Autoscaler = known.Autoscaler(ctx, subject.Ref).Name
	for _, rule := range classify.IgnoreRules(known, subject, management) {
		if len(rule.Pointers)+len(rule.JQ)+len(rule.Managers) > 0 {
			e.IgnoreRules = append(e.IgnoreRules, IgnoreRule{rule.Origin, rule.Pointers, rule.JQ, rule.Managers})
		}
	}
	leaves, cut := leavesOf(subject.Old)
	for _, path := range leaves {
		if field, judged := inspector.Field(ctx, path); judged {
			if management.Relation != ownership.Managed {
				field.InGit = No // The engine's traces outlive an orphan's manifest.
			}
			e.Fields = append(e.Fields, field)
		}
	}

	if cut {
		e.note("The object has too many fields to list, so deep ones are summed up under their parent.")
	}
	for _, fault := range inspector.Faults {
		e.note("An ignore rule could not be used: %s.", fault)
	}
	if !filter.MayBeManaged(known.Config, gitops.Write{Subject: subject}) {
		e.note("The object has no mark that the API server looks for, so its edits do not reach the guard. See kubectl gitonly doctor.")
	}
}
