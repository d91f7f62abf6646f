package message

import (
	"fmt"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Embedded says where an owner declares an object in its own manifest.
type Embedded struct {
	Field string
	// Sources are where the owner itself is declared. There are none if it was applied by hand.
	Sources []v1alpha1.Source
}

// whereDeclared is whereToChange, unless the owner's sources do not have the object.
func (c Case) whereDeclared() []string {
	if c.Embedded.Field == "" {
		return append(c.whereToChange(), c.helmValues()...)
	}
	line := fmt.Sprintf("Change it in that %s, under %s", c.Management.Owner.Kind, c.Embedded.Field)
	if len(c.Embedded.Sources) == 0 {
		return []string{line + "."}
	}
	return []string{line + ". That is in Git: " + c.Embedded.Sources[0].String()}
}
