package doctor

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// switchKey matches the labels and annotations that pause a controller or inject a sidecar. policies/examples/switches.rego denies the same.
var switchKey = regexp.MustCompile(`pause|suspend|hibernat|inject|^istio\.io/(rev|dataplane-mode)$`)

func isSwitchKey(path fields.Path) bool {
	key, isKey := path.MetadataKey()
	return isKey && switchKey.MatchString(key)
}

// switchedByHand finds what got one warning when it was set, changes how an object behaves, and stays for ever.
func switchedByHand(ctx context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, o := range s.objects {
		isOn := func(path fields.Path, class v1alpha1.Class) bool {
			if path.Is("spec", "suspend") || path.Is("spec", "paused") {
				return class == v1alpha1.ClassNote && o.Old.At(path).IsTrue()
			}
			key, _ := path.MetadataKey()
			resumed := o.Old.At(path).Text() == "false" && !slices.Contains(switchKey.FindAllString(key, -1), "inject")
			return class == v1alpha1.ClassNote && isSwitchKey(path) && !resumed
		}
		if switches := s.setByHand(ctx, o, isOn); len(switches) > 0 {
			findings = append(findings, about(o.Ref, Fix{
				Advice: fmt.Sprintf("Declare what must stay %s. The example policy switches.rego denies new ones outside a window. Remove the rest:",
					inGit(o.management)),
				Command: kubectl(o.Ref.Namespace, "edit", o.Ref.TypeAndName()),
			}, "has switches that were set by hand, and that %s will never undo: %s.", o.management.Owner.Engine, some(switches)))
		}
	}
	return findings
}
