// Package notify tells receivers of what has happened. The records are its queue: each message follows from
// a record, with an id that every replica derives alike, and a Lease for each receiver says which were delivered.
// So a restart loses nothing, and no request ever waits for a receiver.
package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

// message is the body of the format json, in the shape that Standard Webhooks recommends. It is a public interface.
type message struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Cluster   string    `json:"cluster,omitempty"`
	Data      data      `json:"data"`

	// key is the same whenever this message is derived, and differs from every other's in this cluster.
	key string
	// namespace is the one whose share of a full queue the message takes.
	namespace string
	// entry, if it is set, must be read to fill in Data.
	entry client.ObjectKey
}

type data struct {
	// Text says it all in a sentence or two.
	Text   string              `json:"text"`
	Window string              `json:"window,omitempty"`
	User   string              `json:"user,omitempty"`
	Reason string              `json:"reason,omitempty"`
	Ticket string              `json:"ticket,omitempty"`
	Object *v1alpha1.ObjectRef `json:"object,omitempty"`
	Owner  *v1alpha1.OwnerRef  `json:"owner,omitempty"`
	Fields []v1alpha1.Field    `json:"fields,omitempty"`
	Cause  string              `json:"cause,omitempty"`
	Commit string              `json:"commit,omitempty"`
	// Plan is a rollback's.
	Plan *v1alpha1.RollbackPlan `json:"plan,omitempty"`
	// Unconfirmed is set if there is no evidence for the loss of a fix.
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
	From        time.Time `json:"from,omitzero"`
	To          time.Time `json:"to,omitzero"`
	Count       int64     `json:"count,omitempty"`
}

func newMessage(kind string, at time.Time, content data, identity ...any) message {
	return message{Type: kind, Timestamp: at.UTC().Truncate(time.Second), Data: content, key: shortHash(fmt.Sprintln(kind, identity))}
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// slackText has Slack's three control characters. Escaped, they can start no mention and no link.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (m message) encode(format string) ([]byte, error) {
	if format != formatSlack {
		return json.Marshal(m)
	}
	prefix := "gitonly: "
	if m.Cluster != "" {
		prefix = "gitonly, " + m.Cluster + ": "
	}
	return json.Marshal(map[string]any{
		"text": slackText.Replace(plain.Shorten(plain.Line(prefix+m.Data.Text), 3000)), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
	})
}
