package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A spoke's pause is relayed: the link opens a window on the hub, whose guard pauses the owner and ends that by its own clock.
const (
	// LabelRelay is on such a window's record and on the ConfigMap that carries it, and has that ConfigMap's name.
	LabelRelay = Group + "/relay"
	// KeyRelayed is that ConfigMap's key for a Relayed, as JSON.
	KeyRelayed = "relayed"
)

// Relay is set on a spoke's pause of an owner on a hub.
type Relay struct {
	// Hub is that hub's name for people.
	Hub    string `json:"hub"`
	Mirror string `json:"mirror"`
	// ID is new for each pause that the hub is asked for.
	ID string `json:"id"`
	// Pins is set if a rollback pins the owner's source.
	Pins bool `json:"pins,omitempty"`
}

// RelayRequest is a spoke's pause, as the link reads it.
type RelayRequest struct {
	ID string `json:"id"`
	// Window is the spoke's BreakGlass, as NAMESPACE/NAME. Generation is the one that this was made from.
	Window     string `json:"window"`
	Generation int64  `json:"generation"`
	// Grant is the window's latest.
	Grant    Grant     `json:"grant"`
	Rollback *Rollback `json:"rollback,omitempty"`
	// Ended is set once the window has. A request that is merely missing ends nothing.
	Ended bool `json:"ended,omitempty"`
}

// RelayStatus says how a relayed pause stands on the hub.
type RelayStatus struct {
	Phase RelayPhase `json:"phase"`
	// Message says why it was refused, or what it waits for.
	Message string `json:"message,omitempty"`
	// Until is when the hub ends it. That is before the window's end if the hub allows less.
	Until *metav1.Time `json:"until,omitempty"`
}

// RelayPhase is how far a relayed pause has come.
type RelayPhase string

// The phases.
const (
	RelayPending RelayPhase = "Pending"
	// RelayAccepted means that the hub has a window, but that the engine still runs, as it does to roll back.
	RelayAccepted RelayPhase = "Accepted"
	RelayInEffect RelayPhase = "InEffect"
	// RelayInterrupted means that someone on the hub has resumed an app whose source stays pinned. Only another rollback pauses it again.
	RelayInterrupted RelayPhase = "Interrupted"
	RelayRefused     RelayPhase = "Refused"
	RelayEnded       RelayPhase = "Ended"
)

// IsOver reports whether the hub will do no more for the request.
func (p RelayPhase) IsOver() bool { return p == RelayRefused || p == RelayEnded }

// RelayAnswer is the link's answer to a RelayRequest.
type RelayAnswer struct {
	RelayStatus `json:",inline"`

	ID string `json:"id"`
	// Rollback is about the one that was asked for at RollbackAt.
	Rollback   *RollbackStatus   `json:"rollback,omitempty"`
	RollbackAt *metav1.MicroTime `json:"rollbackAt,omitempty"`
}

// Relayed is set on a hub's window that the link has opened for a spoke. The incident's record, which is reviewed, is the spoke's.
type Relayed struct {
	Spoke string `json:"spoke"`
	// Window and By are as the spoke gave them.
	Window string `json:"window"`
	By     string `json:"by"`
	// RollbackAt identifies the spoke's rollback. Everywhere and Namespaces are where it may write, as in a Rollback.
	RollbackAt *metav1.MicroTime `json:"rollbackAt,omitempty"`
	Everywhere bool              `json:"everywhere,omitempty"`
	Namespaces []string          `json:"namespaces,omitempty"`
	// Merges are those of the spoke that the link has seen the owner at.
	Merges []Merge `json:"merges,omitempty"`
}

// Relay is nil unless the window pauses an owner on a hub.
func (b *BreakGlass) Relay() *Relay {
	if b.Spec.Pause == nil {
		return nil
	}
	return b.Spec.Pause.Relay
}

// RelayPhase is empty unless the window pauses an owner on a hub.
func (b *BreakGlass) RelayPhase() RelayPhase {
	if b.Status.Relay == nil {
		return ""
	}
	return b.Status.Relay.Phase
}

// RelayMessage is empty unless a hub has something to say of the window's pause.
func (b *BreakGlass) RelayMessage() string {
	if b.Status.Relay == nil {
		return ""
	}
	return b.Status.Relay.Message
}
