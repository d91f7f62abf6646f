package admission

import (
	"context"
	"fmt"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

func (e *evaluation) mayUseEverywhere(ctx context.Context, w write, app v1alpha1.OwnerRef) error {
	namespace, lacks, err := e.placeWithoutUse(ctx, w, app)
	switch {
	case !lacks:
		return err
	case namespace == "":
		return fmt.Errorf("%s also deploys cluster-scoped objects, and you are no responder cluster-wide\n%s", app, howToGrantUse(w, namespace))
	default:
		return fmt.Errorf("%s also deploys to namespace %s, where you are no responder\n%s", app, namespace, howToGrantUse(w, namespace))
	}
}

// placeWithoutUse finds a namespace of the app in which the writer lacks the verb. The empty one stands for cluster-scoped objects.
func (e *evaluation) placeWithoutUse(ctx context.Context, w write, app v1alpha1.OwnerRef) (namespace string, found bool, err error) {
	owner := e.Cluster.Owners.Get(app)
	if owner == nil {
		return "", false, nil
	}
	if everywhere, err := e.hasVerb(ctx, w, v1alpha1.VerbUse, ""); everywhere || err != nil {
		return "", false, err
	}
	for _, namespace := range owner.Reach() {
		if permitted, err := e.hasVerb(ctx, w, v1alpha1.VerbUse, namespace); !permitted || err != nil {
			return namespace, err == nil, err
		}
	}
	return "", false, nil
}

func howToGrantUse(w write, namespace string) string {
	return "An admin can run: " + plain.ResponderBinding(w.actor.Name, namespace)
}
