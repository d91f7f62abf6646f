package classify

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/object/fields"
)

// isRestartStamp is true of the annotations by which tools restart a workload's pods. Most name theirs restartedAt, as
// kubectl does, under a prefix of their own. Operators read it from their own pod templates, or from the object itself.
func isRestartStamp(path fields.Path) bool {
	if len(path) < 3 || path[len(path)-2].Field != "annotations" {
		return false
	}
	key := path[len(path)-1].Field
	if !path.Under("spec") {
		return key == "kubectl.kubernetes.io/restartedAt" && path.Under("metadata")
	}
	return strings.HasSuffix(key, "/restartedAt") || key == "cattle.io/timestamp"
}

// refreshRequests ask an operator to do its work now, and change nothing about that work.
var refreshRequests = []string{
	"force-sync", "external-secrets.io/force-sync", // External Secrets
	"kargo.akuity.io/refresh",
	"cnpg.io/reloadedAt",
	"strimzi.io/restart", "strimzi.io/restart-task", "strimzi.io/refresh",
}

func isRefreshRequest(path fields.Path) bool {
	return len(path) == 3 && path.Under("metadata", "annotations") && slices.Contains(refreshRequests, path[2].Field)
}
