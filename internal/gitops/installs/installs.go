// Package installs finds the namespaces in which Argo CD and Flux run.
//
// A tenant can give a ServiceAccount any name, but cannot give it a right in every namespace. So an account counts if it has
// an engine's name and may update that engine's owners everywhere. Whoever may do that can deploy anything already.
// The chart's template gitonly.isFoundEngine asks the same.
package installs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/wildcard"
)

// A binding may be made a moment before its role, so a no is not believed for long.
const noLasts, yesLasts = 2 * time.Second, time.Minute

// Finder remembers the API server's answers. It is not safe for concurrent use.
type Finder struct {
	// Client asks for the reviews.
	Client client.Writer

	answers map[string]answer
}

type answer struct {
	allowed bool
	until   time.Time
}

// Complete returns a copy of the settings, with the namespaces that they lack. If a review fails, its last answer stands.
func (f *Finder) Complete(ctx context.Context, bindings client.Reader, settings *config.Config) (*config.Config, error) {
	accounts, err := boundAccounts(ctx, bindings)
	if err != nil {
		return settings, err
	}
	completed, failure := *settings, error(nil)
	for _, account := range accounts {
		namespace, name, err := serviceaccount.SplitUsername(account)
		at := slices.IndexFunc(engines.OwnerKinds, func(kind *gitops.OwnerKind) bool { return kind.Account != "" && wildcard.Match(kind.Account, name) })
		if err != nil || at < 0 || slices.Contains(*engines.OwnerKinds[at].Engine.Namespaces(&completed), namespace) {
			continue
		}
		if err := f.ask(ctx, account, namespace, engines.OwnerKinds[at]); err != nil {
			failure = fmt.Errorf("asking whether %s is an engine: %w", account, err)
		}
		if known := engines.OwnerKinds[at].Engine.Namespaces(&completed); f.answers[account].allowed {
			*known = append(slices.Clip(*known), namespace)
		}
	}
	return &completed, failure
}

func (f *Finder) ask(ctx context.Context, account, namespace string, kind *gitops.OwnerKind) error {
	if time.Now().Before(f.answers[account].until) {
		return nil
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: account, Groups: serviceaccount.MakeGroupNames(namespace),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: kind.Group, Resource: kind.Resource, Verb: "update"},
	}}
	if err := f.Client.Create(ctx, review); err != nil {
		return err
	}
	lasts := noLasts
	if review.Status.Allowed {
		lasts = yesLasts
	}
	if f.answers == nil {
		f.answers = map[string]answer{}
	}
	f.answers[account] = answer{review.Status.Allowed, time.Now().Add(lasts)}
	return nil
}

// OnlySubjects is the transform of a cache of ClusterRoleBindings.
func OnlySubjects(object any) (any, error) {
	if binding, isBinding := object.(*rbacv1.ClusterRoleBinding); isBinding {
		binding.ManagedFields, binding.Annotations, binding.Labels = nil, nil, nil
	}
	return object, nil
}

// boundAccounts are the controllers' that have a right in every namespace.
func boundAccounts(ctx context.Context, bindings client.Reader) ([]string, error) {
	var list rbacv1.ClusterRoleBindingList
	if err := bindings.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("looking for the engines' accounts: %w", err)
	}
	var accounts []string
	for i := range list.Items {
		for _, subject := range list.Items[i].Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				subject.Name = serviceaccount.MakeUsername(subject.Namespace, subject.Name)
			}
			if strings.HasSuffix(subject.Name, "-controller") {
				accounts = append(accounts, subject.Name)
			}
		}
	}

	return slice.SortedSet(accounts), nil
}

// Running has the names of the engines that are installed here, and not just their CRDs: one has an account with rights in
// every namespace, or has its settings in one of its namespaces.
func Running(ctx context.Context, bindings client.Reader, view gitops.View) (map[string]bool, error) {
	accounts, err := boundAccounts(ctx, bindings)
	running := map[string]bool{}
	for _, engine := range engines.All {
		namespaces := *engine.Namespaces(view.Config)
		doubter, doubts := engine.(gitops.Doubter)
		running[engine.Name()] = doubts && slices.ContainsFunc(namespaces, func(namespace string) bool { return doubter.HasSettingsIn(view, namespace) })
		for _, kind := range engine.OwnerKinds() {
			for _, pattern := range gitops.Accounts(namespaces, kind.Account) {
				running[engine.Name()] = running[engine.Name()] || slices.ContainsFunc(accounts, func(account string) bool { return wildcard.Match(pattern, account) })
			}
		}
	}
	return running, err
}
