package engines

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

// helmHistory is the status of each revision of a release, oldest first.
func (w *world) helmHistory(t *testing.T, namespace, release string) (statuses []string) {
	t.Helper()
	var revisions []struct{ Status string }
	cluster.Must(t, json.Unmarshal([]byte(w.Admin.Helm(t, "history", release, "-n", namespace, "-o", "json").Must(t).Stdout), &revisions))
	for _, revision := range revisions {
		statuses = append(statuses, revision.Status)
	}
	return statuses
}

func (s *shop) releaseImage(t *testing.T, tag string) {
	t.Helper()
	s.commitPatch(t, "Deployment/checkout", strings.Replace(newImage, "2.8.1", tag, 1))
	s.Notice(t)
	s.wantImage(t, tag)
}

func (s *shop) wantImage(t *testing.T, tag string) {
	t.Helper()
	if image := s.checkout(t).Spec.Template.Spec.Containers[0].Image; !strings.HasSuffix(image, ":"+tag) {
		t.Fatalf("checkout runs %s, want %s", image, tag)
	}
}

// flux2 4614, helm-controller 891
func TestHelmUninstallOfAHelmReleaseIsRefusedAtItsFirstStep(t *testing.T) {
	f := sharedFlux(t)
	t.Parallel()
	name := uniqueName("shop")
	s, release := f.deployHelmRelease(t, name, smallShop(t), "spec: {storageNamespace: "+name+"}").shop(), name+"-"+name
	helm := func(user *cluster.User, args ...string) cluster.Result {
		return user.Helm(t, append(args, "-n", name)...)
	}
	wantRefusedUninstall := func() cluster.Result {
		t.Helper()
		before, result := f.helmHistory(t, name, release), helm(f.developer, "uninstall", release)
		if result.OK() || !strings.Contains(result.Stderr, fmt.Sprintf("Helm release %s/%s is managed by Flux %s", name, release, s.owner)) {
			t.Fatalf("want to be told who manages the release, got %s", result)
		}
		if after := f.helmHistory(t, name, release); !slices.Equal(before, after) {
			t.Fatalf("the revisions were %q, and are now %q", before, after)
		}
		return result
	}

	t.Log(wantRefusedUninstall())
	wantDenied(t, f.developer.Kubectl(t, "-n", name, "delete", "secret", "sh.helm.release.v1."+release+".v1"), s.owner)
	s.releaseImage(t, "2.8.1")

	t.Log("A rollback with no window fails, and leaves nothing pending. The failed revision is not Flux's, and is guarded all the same.")
	wantDenied(t, helm(f.developer, "rollback", release, "1", "--force-conflicts"), s.owner)
	wantRefusedUninstall()
	s.releaseImage(t, "2.8.2")

	t.Log("A window on one object is enough to roll that back, though not to uninstall.")
	responder := f.responder(t, cluster.Everywhere)
	responder.Kubectl(t, "gitonly", "break-glass", "-n", name, "deployment/checkout", "configmap/checkout", "--reason", "roll back "+name).Must(t)
	helm(responder, "rollback", release, "2", "--force-conflicts").Must(t)
	s.wantImage(t, "2.8.1")
	if history := f.helmHistory(t, name, release); slices.Index(history, "deployed") != len(history)-1 {
		t.Errorf("the revisions are %q, want only the last to be deployed", history)
	}
	responder.Kubectl(t, "gitonly", "close", "-n", name, "--all", "--yes").Must(t)

	t.Log("The command in the denial opens a window under which the release can be uninstalled.")
	wantRefusedUninstall()
	denied := responder.Kubectl(t, "-n", name, "label", "--overwrite", "secret", "sh.helm.release.v1."+release+".v2", "status=uninstalling")
	responder.Shell(t, emergencyCommandIn(t, denied, "uninstall "+name)).Must(t)
	helm(responder, "uninstall", release).Must(t)
}

// emergencyCommandIn is the last such line of a denial, with a reason filled in.
func emergencyCommandIn(t *testing.T, denied cluster.Result, reason string) string {
	t.Helper()
	wantDenied(t, denied, "\nEmergency: ")
	command, _, _ := strings.Cut(denied.Stderr[strings.LastIndex(denied.Stderr, "\nEmergency: ")+len("\nEmergency: "):], "\n")
	return strings.Replace(command, "WHY", reason, 1)
}

// The release's Secrets are in another namespace, where a denial is only a warning.
func TestHelmUninstallFollowsTheModeOfTheNamespaceThatTheReleaseDeploysTo(t *testing.T) {
	f := sharedFlux(t)
	t.Parallel()
	name := uniqueName("shop")
	storage, release := name+"-storage", name+"-"+name
	f.Admin.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+storage+", labels: {gitonly.dev/mode: warn}}}")
	manifests := smallShop(t)
	for _, object := range manifests {
		object.SetNamespace(name)
	}
	f.deployHelmRelease(t, name, manifests, "spec: {storageNamespace: "+storage+"}")
	if result := f.developer.Helm(t, "uninstall", release, "-n", storage); result.OK() {
		t.Errorf("the release was uninstalled: %s", result)
	}
	if history := f.helmHistory(t, storage, release); !slices.Equal(history, []string{"deployed"}) {
		t.Errorf("the revisions are %q, want one that is deployed", history)
	}
}
