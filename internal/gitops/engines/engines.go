// Package engines lists the adapters. Its test is the contract that each must keep.
package engines

import (
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/flux"
)

// All are the supported engines.
func All() []gitops.Engine { return []gitops.Engine{argocd.Engine{}, flux.Engine{}} }
