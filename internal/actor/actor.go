// Package actor tells who is writing. It has no client.
package actor

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/wildcard"
)

const accountPrefix = "system:serviceaccount:"

// Kind is a class of writer.
type Kind string

// The kinds.
const (
	Engine     Kind = "engine"
	System     Kind = "system"
	Controller Kind = "controller"
	Person     Kind = "person"
)

// User is who the API server authenticated.
type User struct {
	Name   string
	UID    string
	Groups []string
	Extra  map[string][]string
}

// Actor is a User, classed.
type Actor struct {
	User

	Kind Kind
	// FieldManager is chosen by the client, so it only ever makes Kind stricter.
	FieldManager string
	// UI is set for an engine's UI, which acts for people whom it does not name.
	UI        bool
	Emergency bool
	// Origin is what started the user's pod, if that was looked up.
	Origin Origin

	// unlistedInPod is set for a pod's token whose account no identity names.
	unlistedInPod bool
}

// Directory classes users by one configuration.
type Directory struct {
	identities  config.Identities
	engines, ui []string
	// localControllers are the engines' accounts in their own namespaces.
	localControllers []string
	adapters         []gitops.Engine
}

// NewDirectory combines the built-in identities with the configured ones.
func NewDirectory(settings *config.Config, adapters []gitops.Engine) *Directory {
	directory := &Directory{identities: settings.Identities, adapters: adapters, engines: slices.Clone(settings.Identities.Engines)}
	for _, adapter := range adapters {
		controllers, ui := adapter.Identities(settings)
		directory.engines = append(directory.engines, controllers...)
		directory.ui = append(directory.ui, ui...)
	}
	directory.localControllers = slices.Concat(
		gitops.Accounts(settings.ArgoCD.Namespaces, "*"), gitops.Accounts(settings.Flux.Namespaces, "*"))
	return directory
}

// Identify classes a user. impersonated is the account, if any, that the object's owner writes as.
func (d *Directory) Identify(user User, fieldManager, impersonated string) Actor {
	actor := Actor{User: user, Kind: Person, FieldManager: fieldManager}
	actor.Emergency = d.isEmergency(user)
	switch {
	case isSystem(user.Name) && !slices.Contains(d.identities.People, user.Name):
		actor.Kind = System
	case user.IsOneOf(d.identities.People):
	case user.IsOneOf(d.engines) || user.Name == impersonated && impersonated != "":
		// A hub's UI, and one that impersonates, write with the engine's own account.
		if actor.UI = gitops.RoleAmong(d.adapters, fieldManager) == gitops.UI; !actor.UI {
			actor.Kind = Engine
		}
	case user.IsOneOf(d.identities.Controllers):
		actor.Kind = Controller
	case user.IsOneOf(d.ui):
		actor.UI = true
	case user.Pod().Name != "":
		if actor.unlistedInPod = true; !fields.IsHandTool(fieldManager) && !fields.IsConsole(fieldManager) && gitops.RoleAmong(d.adapters, fieldManager) != gitops.UI {
			actor.Kind = Controller
		}
	}
	return actor
}

// SharesAccountWithUI reports whether an engine's UI may write as this engine does. Flux Operator's can. Argo CD's does
// unless the account is that of a controller in this cluster: on a hub's spoke, and under impersonation.
func (d *Directory) SharesAccountWithUI(user User, underArgoCD bool) bool {
	return strings.HasSuffix(user.Name, ":flux-operator") || underArgoCD && !user.IsOneOf(d.localControllers)
}

// LooksLikeEngine guesses that a person is an engine of which the guard has not been told. It is for advice only.
func (d *Directory) LooksLikeEngine(actor Actor) bool {
	if actor.UI {
		return false
	}
	inName := func(word string) bool { return strings.Contains(actor.Name, word) }
	return gitops.RoleAmong(d.adapters, actor.FieldManager).WritesGit() ||
		actor.IsServiceAccount() && slices.ContainsFunc([]string{"argo", "flux", "gitops", "kustomize", "reconciler"}, inName)
}

func (d *Directory) isEmergency(user User) bool { return user.InGroup(d.identities.EmergencyGroup) }

// InGroup is false for the empty name.
func (u User) InGroup(name string) bool { return name != "" && slices.Contains(u.Groups, name) }

// IsServiceAccount goes by the user's name.
func (u User) IsServiceAccount() bool { return strings.HasPrefix(u.Name, accountPrefix) }

// IsOneOf matches user names, in which * stands for any text, and group:NAME.
func (u User) IsOneOf(identities []string) bool {
	return slices.ContainsFunc(identities, func(identity string) bool {
		if group, ok := strings.CutPrefix(identity, "group:"); ok {
			return slices.Contains(u.Groups, group)
		}
		return wildcard.Match(identity, u.Name)
	})
}
