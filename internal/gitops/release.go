package gitops

import (
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Release names a Helm release, and the namespace in which Helm keeps a Secret for each of its revisions.
type Release struct{ Namespace, Name string }

func (r Release) String() string { return "Helm release " + r.Namespace + "/" + r.Name }

// Releaser is an Engine that installs Helm releases, as the helm command does.
type Releaser interface {
	// ReleaseOf is the zero value for an owner that has none.
	ReleaseOf(*Owner) Release
	// HasReleased is true once an owner has written a revision. Until then its release is only what its author says.
	HasReleased(*Owner) bool
}

// ReleaseIn tells which release an object is a revision of. It reports false for anything but Helm's Secrets.
func ReleaseIn(ref v1alpha1.ObjectRef, object *fields.Object) (Release, bool) {
	if !ref.IsSecret() || object.Get("type").Text() != "helm.sh/release.v1" {
		return Release{}, false
	}
	return Release{ref.Namespace, object.Label("name")}, true
}

// HasRevision goes by the name of one of Helm's Secrets.
func (r Release) HasRevision(secret v1alpha1.ObjectRef) bool {
	revision, isOwn := strings.CutPrefix(secret.Name, "sh.helm.release.v1."+r.Name+".v")
	return isOwn && !strings.Contains(revision, ".") && secret.Namespace == r.Namespace
}

// RemovesRelease reports whether a write starts to uninstall a release, or deletes the revision that is deployed.
// Helm's other writes to its Secrets note what it has done already. Refusing those would leave a release pending for ever.
func RemovesRelease(write Write) bool {
	if _, isRevision := ReleaseIn(write.Ref, write.Old); !isRevision {
		return false
	}
	if write.New == nil || write.New.Value == nil {
		return write.Old.Label("status") == "deployed"
	}
	return write.New.Label("status") == "uninstalling"
}
