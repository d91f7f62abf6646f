package flux

import (
	"cmp"

	"gitonly.dev/gitonly/internal/gitops"
)

// ReleaseOf implements gitops.Releaser.
func (Engine) ReleaseOf(owner *gitops.Owner) gitops.Release {
	details, _ := owner.Detail.(*detail)
	if details == nil || details.helm == nil {
		return gitops.Release{}
	}
	return gitops.Release{Namespace: cmp.Or(details.storageNamespace, owner.Ref.Namespace), Name: details.helm.ReleaseName}
}

// HasReleased implements gitops.Releaser.
func (Engine) HasReleased(owner *gitops.Owner) bool {
	details, _ := owner.Detail.(*detail)
	return details != nil && details.helm != nil && details.helm.Version != ""
}
