package drift

import (
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/timetext"
)

const (
	// fluxCommand is the field manager of the flux command.
	fluxCommand = "flux"
	requestedAt = "reconcile.fluxcd.io/requestedAt"
)

// isBootstrapOfFlux is true of that command's entries, unless `flux suspend` left one. Its other writes set Flux up, or ask it to reconcile.
func isBootstrapOfFlux(manager fields.Manager) bool {
	return manager.Name == fluxCommand && (manager.Applied || !manager.Owns(fields.Of("spec", "suspend")))
}

// isChartOfRelease is true of the HelmChart that Flux makes for a HelmRelease. It has the release's marks, but is not deployed by it.
func isChartOfRelease(seen handmade.Seen) bool {
	return seen.Ref.Group == "source.toolkit.fluxcd.io" && seen.Ref.Kind == "HelmChart" && !seen.Management.Listing.InGit()
}

// KeepsRevisions reports whether an owner's engine stores Helm revisions itself. Such an engine upgrades a release that someone else has changed.
func KeepsRevisions(owner v1alpha1.OwnerRef) bool { return engines.KindOf(owner) == flux.HelmRelease }

// ReconcileRequest is a merge patch that does what `flux reconcile` does.
func ReconcileRequest(now time.Time) map[string]any {
	return session.Annotating(map[string]any{requestedAt: timetext.Format(now)})
}

// ApplyAgain is the command that makes an owner's engine apply all of Git's values. It is empty if the owner's settings are needed, and cannot be read.
func ApplyAgain(ctx context.Context, s *session.Session, owner v1alpha1.OwnerRef) string {
	if owner.Engine != (flux.Engine{}).Name() {
		sync, _ := SyncOf(ctx, s, owner)
		return sync.Command
	}
	now := "=" + timetext.Format(s.Now())
	words := []string{"annotate", "--overwrite", engines.ObjectOf(owner).TypeAndName(), requestedAt + now}
	if KeepsRevisions(owner) {
		words = append(words, "reconcile.fluxcd.io/forceAt"+now)
	}
	return s.Kubectl(owner.Namespace, words...)
}

// releaseOwner finds the HelmRelease of a release whose objects were not seen. Its revisions may be kept in another namespace than those.
func (s *scan) releaseOwner(release *release) *v1alpha1.OwnerRef {
	for _, owner := range s.known.Owners.All() {
		isOf := func(source v1alpha1.Source) bool {
			return source.Helm != nil && source.Helm.ReleaseName == release.Name
		}
		if KeepsRevisions(owner.Ref) && owner.InCluster && owner.Ref.Namespace == release.Namespace && slices.ContainsFunc(s.known.DeployedBy(owner), isOf) {
			return &owner.Ref
		}
	}
	return nil
}
