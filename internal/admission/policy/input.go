// Package policy is the input of every policy. Its JSON is a public interface, which
// policies/input.schema.json describes. Nothing in it is secret.
package policy

// Input is all that a verdict may rest on.
type Input struct {
	// Time is RFC 3339, in UTC.
	Time        string `json:"time"`
	Operation   string `json:"operation"`
	Subresource string `json:"subresource"`
	DryRun      bool   `json:"dryRun"`

	Object Object `json:"object"`
	Actor  Actor  `json:"actor"`
	// Owner is absent for an unmanaged Namespace, and in a create.
	Owner   *Owner  `json:"owner,omitempty"`
	Changes Changes `json:"changes"`
	// Autoscaler is the HPA that targets the object, if the write changes its replicas.
	Autoscaler string `json:"autoscaler"`
	// AddsOutsideMetadata is set if an added or note change is to more than labels, annotations and finalizers.
	AddsOutsideMetadata bool `json:"addsOutsideMetadata"`

	Window Window `json:"window"`
	// ModeChange is present if the write changes a Namespace's mode label.
	ModeChange *LabelChange `json:"modeChange,omitempty"`
	// CreatesChange is the same for its label gitonly.dev/creates.
	CreatesChange *LabelChange `json:"createsChange,omitempty"`
	// Creation is present in a create.
	Creation *Creation `json:"creation,omitempty"`
	Settings Settings  `json:"settings"`
}

// Object is what is written, with the labels and annotations that it had before. last-applied is left out.
type Object struct {
	Group       string            `json:"group"`
	Version     string            `json:"version"`
	Kind        string            `json:"kind"`
	Resource    string            `json:"resource"`
	Namespace   string            `json:"namespace"`
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Actor is who writes.
type Actor struct {
	Kind         string   `json:"kind"`
	Name         string   `json:"name"`
	Groups       []string `json:"groups"`
	FieldManager string   `json:"fieldManager"`
	UI           bool     `json:"ui"`
	Emergency    bool     `json:"emergency"`
	// StartedBy says what started the writer's pod. It is looked up only if Kind depends on it.
	StartedBy string `json:"startedBy"`
}

// Owner is what manages the object.
type Owner struct {
	Engine    string `json:"engine"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Standing  string `json:"standing"`
}

// Changes are grouped by class, so that the built-in policy costs the same for any number of them.
type Changes struct {
	Mark     []Change `json:"mark"`
	Ignored  []Change `json:"ignored"`
	Routine  []Change `json:"routine"`
	Declared []Change `json:"declared"`
	Note     []Change `json:"note"`
	Added    []Change `json:"added"`
}

// Of is the list for a class.
func (c *Changes) Of(class string) *[]Change {
	switch class {
	case "mark":
		return &c.Mark
	case "ignored":
		return &c.Ignored
	case "routine":
		return &c.Routine
	case "declared":
		return &c.Declared
	case "note":
		return &c.Note
	default:
		return &c.Added
	}
}

// Change is one field. Its values are shortened JSON, and empty where the field is absent.
// A deletion, a create and the start of an uninstall have an empty path.
type Change struct {
	Path string `json:"path"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Window is the break-glass state, counting what this write asks for.
type Window struct {
	// Open is set if an open window covers the object already.
	Open bool `json:"open"`
	// Action is what the write asks for: open, extend, close, or nothing.
	Action string `json:"action"`
	// Problem says why the action cannot be taken, or the write cannot be recorded.
	Problem string `json:"problem"`
	// Permitted is set if the actor has the verb use. It is looked up only if it matters.
	Permitted bool `json:"permitted"`
	// AllowsUI is set if an open window that covers the object lets writes through an engine's UI use it.
	AllowsUI bool `json:"allowsUI"`
	// Reason and Minutes, the time left, are those asked for, or else the open window's.
	Reason  string `json:"reason"`
	Minutes int64  `json:"minutes"`
}

// Creation is a new object, in a namespace that asks the guard to judge those.
type Creation struct {
	// Rule is the value of the namespace's label gitonly.dev/creates.
	Rule string `json:"rule"`
	// RunsOnce is set for a Pod or a Job.
	RunsOnce bool `json:"runsOnce"`
}

// LabelChange is a change to a label by which a Namespace configures the guard.
type LabelChange struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Valid     bool   `json:"valid"`
	Permitted bool   `json:"permitted"`
}

// Settings are the configuration that the policy reads.
type Settings struct {
	Mode          string `json:"mode"`
	NamespaceMode string `json:"namespaceMode"`
	Additions     string `json:"additions"`
}
