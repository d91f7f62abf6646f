// Package actor tells who is writing. It has no client.
package actor

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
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
	hubs             []string
}

// NewDirectory combines the built-in identities with the configured ones.
func NewDirectory(settings *config.Config) *Directory {
	directory := &Directory{identities: settings.Identities, engines: slices.Clone(settings.Identities.Engines)}
	for _, engine := range engines.All {
		namespaces := *engine.Namespaces(settings)
		controllers, ui := engine.Identities(namespaces)
		directory.engines, directory.ui = append(directory.engines, controllers...), append(directory.ui, ui...)
		directory.localControllers = append(directory.localControllers, gitops.Accounts(namespaces, "*")...)
	}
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
	case user.IsOneOf(d.engines) || d.isHub(user, fieldManager) || user.Name == impersonated && impersonated != "":
		// A hub's UI, and one that impersonates, write with the engine's own account.
		if actor.UI = engines.Role(fieldManager) == gitops.UI; !actor.UI {
			actor.Kind = Engine
		}
	case user.IsOneOf(d.identities.Controllers):
		actor.Kind = Controller
	case user.IsOneOf(d.ui):
		actor.UI = true
	case user.Pod().Name != "":
		if actor.unlistedInPod = true; !fields.IsHandTool(fieldManager) && !fields.IsConsole(fieldManager) && engines.Role(fieldManager) != gitops.UI {
			actor.Kind = Controller
		}
	}
	return actor
}

// SharesAccountWithUI reports whether people may be behind an engine's account, which writes an object of the engine owning.
func (d *Directory) SharesAccountWithUI(user User, owning gitops.Engine) bool {
	return user.IsOneOf(d.hubs) && !user.IsServiceAccount() || slices.ContainsFunc(engines.All, func(engine gitops.Engine) bool {
		return engine.SharesAccountWithUI(user.Name, engine == owning && !user.IsOneOf(d.localControllers))
	})
}

// LooksLikeEngine guesses that a person is an engine of which the guard has not been told. It is for advice only.
func (d *Directory) LooksLikeEngine(actor Actor) bool {
	if actor.UI {
		return false
	}
	inName := func(word string) bool { return strings.Contains(actor.Name, word) }
	return engines.Role(actor.FieldManager).WritesGit() ||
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
