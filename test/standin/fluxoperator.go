package standin

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

// ApplyAsFluxOperator applies one of a FluxInstance's objects. Flux Operator first takes over what kubectl and the flux
// command have set, so its apply removes those fields.
func ApplyAsFluxOperator(t cluster.T, operator client.Client, declared *Object) {
	t.Helper()
	const manager = "flux-operator"
	cluster.Eventually(t, func() error {
		live := declared.DeepCopy()
		cluster.Must(t, operator.Get(t.Context(), client.ObjectKeyFromObject(live), live))
		return applyOperations(t, operator, live, takeOver(t, live, manager, func(other string) bool {
			return strings.HasPrefix(other, "kubectl") || other == "flux"
		}))
	})
	cluster.Must(t, forceApply(t, operator, declared.DeepCopy(), manager))
}
