package actor

import (
	"regexp"

	"gitonly.dev/gitonly/internal/object/fields"
)

// WithHubs is the Directory that also knows the identities of the linked hubs.
func (d *Directory) WithHubs(identities []string) *Directory {
	if len(identities)+len(d.hubs) == 0 {
		return d
	}
	with := *d
	with.hubs = identities
	return &with
}

// isHub goes by the field manager too, since a hub may have been given a person's own certificate.
func (d *Directory) isHub(user User, fieldManager string) bool {
	return user.IsOneOf(d.hubs) && !fields.IsHandTool(fieldManager) && !fields.IsConsole(fieldManager)
}

var roleSession = regexp.MustCompile(`^(arn:aws[\w-]*:sts::\d+:assumed-role/[^/*]+/)[^/]+$`)

// EverySession is the identity that matches a user. For an AWS role that is a pattern, since each session has another name.
func EverySession(user string) string { return roleSession.ReplaceAllString(user, "$1*") }
