package session

import (
	"fmt"
	"slices"
	"time"
)

// FlagOwnerContext names the kubeconfig's context for the cluster that an owner is in.
const FlagOwnerContext = "--owner-context"

// FlagOwnerNamespace chooses among that hub's apps of one name.
const FlagOwnerNamespace = "--owner-namespace"

// Hub is the Session of OwnerContext, connected. It is nil if the user has named none.
func (s *Session) Hub() (*Session, error) {
	if s.OwnerContext == "" || s.hub != nil {
		return s.hub, nil
	}
	hub := s.InContext(s.OwnerContext, time.Minute)
	hub.Warn, hub.Progress = s.Warn, s.Progress
	if err := hub.Connect(); err != nil {
		return nil, fmt.Errorf("%s %s: %w", FlagOwnerContext, s.OwnerContext, err)
	}
	s.hub = hub
	return hub, nil
}

// ViaHub writes the command that is running again, as it would reach an owner on a hub.
func (s *Session) ViaHub() string { return s.AgainWith(FlagOwnerContext, "HUB") }

// AgainWith writes the command that is running again, with more words.
func (s *Session) AgainWith(words ...string) string {
	return Kubectl("", slices.Concat([]string{"gitonly"}, s.CommandLine, words)...)
}

// NeedsHub adds to a cause the command that would work.
func (s *Session) NeedsHub(cause error) error {
	return fmt.Errorf("%w\nIf you have rights on the hub, run this with your kubeconfig's context for it in place of HUB. Or ask an admin to set link.enabled there:\n  %s", cause, s.ViaHub())
}
