package doctor

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/records"
)

// Options are the user's choices.
type Options struct {
	// Skip names checks to leave out.
	Skip []string
	// Since is how far back would-be denials count.
	Since time.Duration
	// OutOfSyncFor is how long an app may differ from Git.
	OutOfSyncFor time.Duration
}

// Snapshot is all that the checks know. They read nothing else.
type Snapshot struct {
	Options

	now   time.Time
	guard *explain.Guard
	// known has no reader.
	known     ownership.Cluster
	directory *actor.Directory

	readyReplicas int32
	probe         probeResult
	missingKinds  []records.Kind
	// modeLabels has the namespaces with the label gitonly.dev/mode, valid or not.
	modeLabels map[string]string
	workloads  []workload
	owners     []owner
	// sources are those of Flux that a rollback can pin.
	sources []owner
	// leftSyncAt is when Argo CD last said of an Application, by UID, that it went OutOfSync.
	leftSyncAt map[string]time.Time
	objects    []object
	grants     []grant
	wouldDeny  []v1alpha1.AuditEntry
	records    *windows.Records
	// labelTracking has the namespaces whose Argo CD is seen to track by label.
	labelTracking map[string]bool
	// mayScaleOrDelete are the identities to which a binding gives one of those rights.
	mayScaleOrDelete []string
	// handPods are the pods that count as people, by their account's user name. otherPods has the accounts with any other.
	handPods  map[string][]string
	otherPods map[string]bool
	// byControllers are the recorded writes that passed as a controller's.
	byControllers []v1alpha1.AuditEntry

	spokes []v1alpha1.Spoke
	// signOfHub is what makes the guard allow for a hub with no link, or empty.
	signOfHub string

	gaps map[part][]gap
}

// part is something that is gathered, and that checks depend on.
type part int

const (
	partWebhooks part = iota
	partConfigMap
	// partSettings is missing if the guard's settings are unreadable or invalid.
	partSettings
	partRecordKinds
	partProbe
	partNamespaces
	partAutoscalers
	partWorkloads
	partArgoCDSettings
	partOwners
	partSources
	partEvents
	partObjects
	partVolumeClaims
	partRBAC
	partEntries
	partPods
	partWindows
	partMirrors
	partSpokes
)

// gap says why a part is incomplete.
type gap struct {
	reason string
	// resource is what the user may not list, if that is the reason.
	resource string
}

// owner is an object of an owner kind, or a source.
type owner struct {
	*fields.Object

	ref  v1alpha1.ObjectRef
	kind *gitops.OwnerKind
	// generator is what to change in its place, in Git or in an ApplicationSet. It is nil for one applied by hand.
	generator *ownership.Management
}

// object is one that an engine manages. Old is kept only where a check reads it.
type object struct {
	gitops.Subject

	management   *ownership.Management
	reachesGuard bool
	// trackedBy is the label by which its Argo CD tracks it, if one does.
	trackedBy string
	// autoscaler names the HPA that writes the field replicas.
	autoscaler string
	replicas   fields.Path
}

// workload runs a program of an engine.
type workload struct {
	ref       v1alpha1.ObjectRef
	program   string
	account   string
	container corev1.Container
}

// ownerOf is nil unless the owner was read, and its kind has checks.
func (s *Snapshot) ownerOf(o object) *owner {
	ref := o.management.Owner
	for i := range s.owners {
		if s.owners[i].ref.SameName(engines.ObjectOf(ref)) && s.owners[i].kind.Checks != nil {
			return &s.owners[i]
		}
	}
	return nil
}

func (s *Snapshot) inspect(o object) *explain.Inspector {
	return explain.NewInspector(s.known, o.Subject, o.management, explain.ChangesOn(s.records, o.Ref))
}
