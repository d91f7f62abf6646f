package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// The API server sets PREFIX + "round_R_index_I" to the name of each webhook that failed open.
var failedOpenPrefixes = []string{
	"failed-open.mutation.webhook.admission.k8s.io/",
	"failed-open.validating.webhook.admission.k8s.io/",
}

var webhooks = []string{v1alpha1.MutatingWebhook, v1alpha1.ValidatingWebhook, v1alpha1.CreatesWebhook, v1alpha1.RecordsWebhook, v1alpha1.DeletionsWebhook}

var errNotAnEvent = errors.New("not an audit event")

// These follow a line's number. Skipping such lines would make a report of nothing.
var (
	errInEnvelope = errors.New("has its audit event inside another object, as log collectors write it. Take the events out first, as with jq -c .message, or jq -r if that is a text")
	errNotUTF8    = errors.New("is not in UTF-8, so its names and reasons would be misread. Save the log as UTF-8")
)

// event is the little that matters here of an audit.k8s.io/v1 Event.
type event struct {
	AuditID          string    `json:"auditID"`
	Stage            string    `json:"stage"`
	Received         time.Time `json:"requestReceivedTimestamp"`
	Verb             string    `json:"verb"`
	RequestURI       string    `json:"requestURI"`
	User             eventUser `json:"user"`
	ImpersonatedUser eventUser `json:"impersonatedUser"`
	ObjectRef        struct {
		APIGroup    string `json:"apiGroup"`
		APIVersion  string `json:"apiVersion"`
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
		Namespace   string `json:"namespace"`
		Name        string `json:"name"`
	} `json:"objectRef"`
	RequestObject  json.RawMessage `json:"requestObject"`
	ResponseStatus struct {
		Code int `json:"code"`
	} `json:"responseStatus"`
	Annotations map[string]string `json:"annotations"`
}

type eventUser struct {
	Username string `json:"username"`
}

// parseEvents returns the events of a line that may concern gitonly. Most lines do not, and are only
// checked for damage.
func parseEvents(line []byte) ([]event, error) {
	// Log collectors put a time or a stream's name before the JSON.
	start := bytes.IndexByte(line, '{')
	if start < 0 || !bytes.Contains(line, []byte(`"auditID`)) {
		return nil, errNotAnEvent
	}
	line = line[start:]
	if !bytes.Contains(line, []byte("."+v1alpha1.Group)) && !bytes.Contains(line, []byte(undotted("."+v1alpha1.Group))) { // Every webhook's name ends so.
		return nil, fastjson.ValidateBytes(line)
	}

	// The API server's webhook backend sends lists of events.
	var parsed struct {
		event
		Items []event `json:"items"`
	}
	if err := json.Unmarshal(line, &parsed); err != nil {
		return nil, err
	}
	events := parsed.Items
	if len(events) == 0 {
		events = []event{parsed.event}
	}
	switch {
	case events[0].AuditID == "":
		return nil, errInEnvelope
	case slices.ContainsFunc(events, func(e event) bool { return e.AuditID == "" || e.Received.IsZero() }):
		return nil, errNotAnEvent
	case !utf8.Valid(line):
		return nil, errNotUTF8
	}
	return events, nil
}

// undotted is a key as collectors write it for a store that takes no dots in keys.
func undotted(key string) string { return strings.ReplaceAll(key, ".", "_") }

func (e *event) annotation(webhook, name string) string {
	key := webhook + "/" + name
	return cmp.Or(e.Annotations[key], e.Annotations[undotted(key)])
}

// decisions is what became of the request at gitonly's webhooks.
func (e *event) decisions() ([]v1alpha1.Decision, error) {
	if e.Stage != "ResponseComplete" && e.Stage != "Panic" {
		return nil, nil
	}
	var decisions []v1alpha1.Decision
	for _, webhook := range webhooks {
		text := e.annotation(webhook, v1alpha1.AuditAnnotationDecision)
		if text == "" {
			continue
		}
		var decision v1alpha1.Decision
		if err := json.Unmarshal([]byte(text), &decision); err != nil {
			return nil, err
		}
		// Where both webhooks agree, the later one saw the write as it would be stored.
		decisions = slices.DeleteFunc(decisions, func(d v1alpha1.Decision) bool { return d.Verdict == decision.Verdict })
		if e.stored() || !ConcernsWindow(decision.Verdict) && decision.Verdict != v1alpha1.VerdictRecordDeleted {
			decisions = append(decisions, decision)
		}
	}

	judged := e.annotation(v1alpha1.ValidatingWebhook, v1alpha1.AuditAnnotationVerdict) != ""
	if failed := e.failedOpen(); len(failed) > 0 && !judged && e.stored() {
		decisions = append(decisions, e.slippedPast(failed))
	}
	if len(decisions) > 0 && e.isDryRun() {
		return nil, nil
	}
	return decisions, nil
}

// impersonator is the authenticated user, if the request was made as someone else. Webhooks are not told of that.
func (e *event) impersonator() string {
	if e.ImpersonatedUser.Username == "" {
		return ""
	}
	return e.User.Username
}

func (e *event) stored() bool {
	return e.ResponseStatus.Code >= http.StatusOK && e.ResponseStatus.Code < http.StatusMultipleChoices
}

// isDryRun finds a deletion's option only where the audit policy keeps request bodies.
func (e *event) isDryRun() bool {
	if uri, err := url.ParseRequestURI(e.RequestURI); err == nil && uri.Query().Has("dryRun") {
		return true
	}
	return e.isDeletion() && fastjson.Exists(e.RequestObject, "dryRun", "0")
}

func (e *event) isDeletion() bool { return strings.HasPrefix(e.Verb, "delete") }

// failedOpen names those of gitonly's webhooks that the API server gave up on.
func (e *event) failedOpen() []string {
	var failed []string
	for key, webhook := range e.Annotations {
		if slices.Contains(webhooks, webhook) &&
			slices.ContainsFunc(failedOpenPrefixes, func(prefix string) bool { return strings.HasPrefix(undotted(key), undotted(prefix)) }) {
			failed = append(failed, webhook)
		}
	}
	slices.Sort(failed)
	return slices.Compact(failed)
}

func (e *event) slippedPast(failed []string) v1alpha1.Decision {
	ref := e.ObjectRef
	decision := v1alpha1.Decision{
		Verdict:     VerdictFailedOpen,
		Reason:      "no answer from " + strings.Join(failed, " or "),
		User:        e.User.Username,
		Operation:   operationUpdate,
		Subresource: ref.Subresource,
		Object: v1alpha1.ObjectRef{
			Group: ref.APIGroup, Version: ref.APIVersion, Resource: ref.Resource, Namespace: ref.Namespace, Name: ref.Name,
		},
	}
	// The guard's own decisions name the impersonated user too.
	if e.ImpersonatedUser.Username != "" {
		decision.User = e.ImpersonatedUser.Username
	}
	if e.isDeletion() {
		decision.Operation = operationDelete
	} else if slices.Contains(failed, v1alpha1.CreatesWebhook) {
		decision.Operation = operationCreate
	}
	return decision
}
