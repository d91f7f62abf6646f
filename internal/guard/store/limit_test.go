package store

import (
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

func TestAFloodOfOpenWindowsStopsOnlyItsOwnNamespace(t *testing.T) {
	in := func(namespace string) *v1alpha1.BreakGlass {
		return breakglass.New(v1alpha1.ScopeObject, v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: namespace}, nil, "")
	}
	flood := slices.Repeat([]*v1alpha1.BreakGlass{in("flood")}, mostActive)
	if err := checkRoom(in("flood"), flood, "home"); err == nil || !strings.Contains(err.Error(), "status -n flood") {
		t.Errorf("one more window in the flood's namespace gives %v", err)
	}
	if err := checkRoom(in("flood"), flood[1:], "home"); err != nil {
		t.Errorf("after one has settled: %v", err)
	}
	if err := checkRoom(in("shop"), flood, "home"); err != nil {
		t.Errorf("in another namespace: %v", err)
	}
}
