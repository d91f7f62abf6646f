package filter

import (
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
)

// LinkAccount is the user name of the release's link.
func (f *Filter) LinkAccount() string { return gitops.Account(f.namespace, f.name+"-link") }

// IsLink reports whether a user is that account.
func (f *Filter) IsLink(user actor.User) bool { return user.Name == f.LinkAccount() }
