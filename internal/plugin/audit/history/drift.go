package history

import "gitonly.dev/gitonly/internal/plugin/drift"

// Drift is one cluster's. It has either a List, or the Error that kept the cluster from being scanned.
type Drift struct {
	*drift.List `json:",inline"`

	Cluster string `json:"cluster"`
	Error   string `json:"error,omitempty"`
}
