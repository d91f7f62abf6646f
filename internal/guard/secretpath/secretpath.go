// Package secretpath tells the API server from any other caller, with no flag on the API server. The guard puts a secret
// into the path of each webhook that has effects, and only someone who can read the webhook configuration knows it.
//
// Those webhooks all fail open. When one that fails closed cannot be reached, the API server prints its whole URL to the user.
package secretpath

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// The paths, which the secret follows.
const (
	Mutate  = "/mutate/"
	Records = "/records/"
	Hubs    = "/hubs/"
)

const (
	// lifetime is short, because the API server logs the URL of a call that failed open.
	lifetime = time.Hour
	// overlap is how long a replaced secret is taken from an API server that has not heard of the new one.
	overlap = time.Minute
	// betweenLooks bounds the API calls that strangers can cause.
	betweenLooks = 100 * time.Millisecond
)

var prefixes = map[string]string{v1alpha1.MutatingWebhook: Mutate, v1alpha1.CreatesWebhook: Mutate, v1alpha1.RecordsWebhook: Records, v1alpha1.HubsWebhook: Hubs}

// Of is the secret in a webhook's path. It is empty unless the guard has set that path.
func Of(webhook *admissionv1.MutatingWebhook) string {
	if secret, isGuards := strings.CutPrefix(pathOf(webhook), prefixes[webhook.Name]); isGuards && prefixes[webhook.Name] != "" {
		return secret
	}
	return ""
}

func pathOf(webhook *admissionv1.MutatingWebhook) string {
	if service := webhook.ClientConfig.Service; service != nil && service.Path != nil {
		return *service.Path
	}
	return ""
}

// newSecret starts with the time. A path may have only what a DNS name may.
func newSecret(now time.Time) string {
	return fmt.Sprintf("%d-%s", now.Unix(), strings.ToLower(rand.Text()))
}

func isDue(secret string, now time.Time) bool {
	digits, _, _ := strings.Cut(secret, "-")
	madeAt, _ := strconv.ParseInt(digits, 10, 64) // Zero is long ago.
	return now.Sub(time.Unix(madeAt, 0)).Abs() > lifetime
}

// Keeper keeps the secret fresh, and recognises it. The webhook configuration is the only place where it is stored.
type Keeper struct {
	// Cached reads from the replica's cache, and Live does not.
	Cached client.Reader
	Live   client.Client
	// Name is that of the MutatingWebhookConfiguration.
	Name string

	mutex sync.RWMutex
	// seenAt is by digest, so that the time of a lookup tells nothing of a secret.
	seenAt map[[sha256.Size]byte]time.Time

	looking  sync.Mutex
	lookedAt time.Time
}

// Publish is to be called several times a second. It calls the API server only if a path needs a new secret.
func (k *Keeper) Publish(ctx context.Context) error {
	stored, err := k.read(ctx, k.Cached)
	if err != nil {
		return client.IgnoreNotFound(err) // An installer makes it last, and an admin may delete it.
	}
	now := time.Now()
	// A path that someone else has set stays, as after a rollback to a release whose chart sets it.
	isOwn := func(webhook *admissionv1.MutatingWebhook) bool {
		return Of(webhook) != "" || prefixes[webhook.Name] != "" && webhook.ClientConfig.Service != nil && pathOf(webhook) == ""
	}
	if !slices.ContainsFunc(stored.Webhooks, func(webhook admissionv1.MutatingWebhook) bool { return isOwn(&webhook) && isDue(Of(&webhook), now) }) {
		return nil
	}
	next, secret := stored.DeepCopy(), newSecret(now)
	for i := range next.Webhooks {
		if webhook := &next.Webhooks[i]; isOwn(webhook) {
			webhook.ClientConfig.Service.Path = new(prefixes[webhook.Name] + secret)
		}
	}
	err = k.Live.Patch(ctx, next, client.StrategicMergeFrom(stored, client.MergeFromWithOptimisticLock{}))
	if err == nil || apierrors.IsConflict(err) {
		return nil // After a conflict, the next call sees what is left to do.
	}
	return fmt.Errorf("publishing the webhooks' secret path: %s", strings.ReplaceAll(err.Error(), secret, "(hidden)"))
}

// Accepts reports whether a secret is, or has just been, in the webhook configuration.
func (k *Keeper) Accepts(ctx context.Context, secret string) bool {
	if k.knows(secret) {
		return true
	}
	// The API server may have heard of a new secret before this replica's cache has.
	arrivedAt := time.Now()
	k.looking.Lock()
	defer k.looking.Unlock()
	if k.lookedAt.Before(arrivedAt) {
		time.Sleep(time.Until(k.lookedAt.Add(betweenLooks)))
		k.lookedAt = time.Now()
		// Others rely on this look, so its caller cannot cut it short.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = k.read(ctx, k.Live) // The secret then stays unknown.
	}
	return k.knows(secret)
}

func (k *Keeper) knows(secret string) bool {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	_, isKnown := k.seenAt[sha256.Sum256([]byte(secret))]
	return isKnown
}

// read notes the secrets in the configuration, and forgets those that left it a while ago.
func (k *Keeper) read(ctx context.Context, reader client.Reader) (*admissionv1.MutatingWebhookConfiguration, error) {
	configuration := &admissionv1.MutatingWebhookConfiguration{}
	err := reader.Get(ctx, client.ObjectKey{Name: k.Name}, configuration)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.seenAt == nil {
		k.seenAt = map[[sha256.Size]byte]time.Time{}
	}
	for i := range configuration.Webhooks {
		if secret := Of(&configuration.Webhooks[i]); secret != "" {
			k.seenAt[sha256.Sum256([]byte(secret))] = time.Now()
		}
	}
	maps.DeleteFunc(k.seenAt, func(_ [sha256.Size]byte, at time.Time) bool { return time.Since(at) > overlap })
	return configuration, err
}
