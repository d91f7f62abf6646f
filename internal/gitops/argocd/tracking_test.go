package argocd

import (
	"fmt"
	"testing"
)

func FuzzTrackingID(f *testing.F) {
	for _, seed := range []string{"web:/Service:prod/api", "a_b:rbac.authorization.k8s.io/ClusterRole:/a:b", "a:b:c", "::/:/", "a:/:/", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		app, object, err := parseTrackingID(text)
		if again := fmt.Sprintf("%s:%s/%s:%s/%s", app, object.Group, object.Kind, object.Namespace, object.Name); err == nil && again != text {
			t.Errorf("%q was read as %q", text, again)
		}
	})
}
