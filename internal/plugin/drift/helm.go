package drift

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

const revisionPrefix = "sh.helm.release.v1."

// HelmRelease is what metadata shows of a release. Its chart and values are never read.
type HelmRelease struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Revision is the latest, or zero if the revisions cannot be read.
	Revision int `json:"revision,omitempty"`
	// Revisions hold the revisions that were made by hand.
	Revisions []v1alpha1.ObjectRef `json:"revisions"`
	// Objects are those of the release that were seen, and that no engine manages.
	Objects []v1alpha1.ObjectRef `json:"objects"`
}

func (r *HelmRelease) String() string { return r.Namespace + "/" + r.Name }

type releaseKey struct{ Namespace, Name string }

// release collects what a scan sees of one release.
type release struct {
	releaseKey
	revisions []revision
	unowned   []handmade.Object
	// owner manages one of its objects.
	owner *v1alpha1.OwnerRef
	// hasOthers is set if the helm command did not make one of its objects. A program with Helm's library signs only the revisions as Helm.
	hasOthers bool
}

// revision is a Secret or a ConfigMap in which Helm keeps one.
type revision struct {
	handmade.Object
	number   int
	byEngine bool
}

// isHelm allows for Helm's two spellings: it writes objects as helm, and its revisions as Helm.
func isHelm(manager string) bool { return strings.EqualFold(manager, "helm") }

// noteRelease reports true if there is no more to say about an object than that Helm made it.
func (s *scan) noteRelease(seen handmade.Seen, isManaged bool) bool {
	number, err := strconv.Atoi(seen.Labels["version"])
	if err == nil && seen.Ref.Group == "" && seen.Labels["owner"] == "helm" && strings.HasPrefix(seen.Ref.Name, revisionPrefix) {
		// Each upgrade also writes the revision before it. That takes the status from its creator, but not the number.
		byEngine := slices.ContainsFunc(seen.Metadata.Managers(), func(manager fields.Manager) bool {
			return engines.Role(manager.Name).WritesGit() && manager.Owns(fields.Label("version"))
		})
		r := s.release(releaseKey{seen.Ref.Namespace, seen.Labels["name"]})
		r.revisions = append(r.revisions, revision{seen.Object, number, byEngine})
		return true
	}
	key := releaseKey{seen.Metadata.Annotation("meta.helm.sh/release-namespace"), seen.Metadata.Annotation("meta.helm.sh/release-name")}
	switch {
	case key.Name != "" && isManaged:
		s.release(key).owner = &seen.Management.Owner
		return false
	case !isHelm(seen.Tool) || seen.Management != nil:
		if key.Name != "" {
			s.release(key).hasOthers = true
		}
		return false
	case key.Name != "":
		s.release(key).unowned = append(s.release(key).unowned, seen.Object)
	}
	// Hooks, a chart's CRDs and a namespace that Helm created name no release.
	return true
}

func (s *scan) release(key releaseKey) *release {
	if s.releases[key] == nil {
		s.releases[key] = &release{releaseKey: key}
	}
	return s.releases[key]
}

// findReleases leaves to findObjects the objects that do not make a finding together.
func (s *scan) findReleases() {
	for _, r := range s.releases {
		slices.SortFunc(r.revisions, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
		slices.SortFunc(r.unowned, func(a, b handmade.Object) int { return compareRefs(a.Ref, b.Ref) })
		switch isManaged := r.owner != nil || slices.ContainsFunc(r.revisions, func(r revision) bool { return r.byEngine }); {
		case isManaged:
			s.findRevision(r)
			s.unowned = append(s.unowned, r.unowned...)
		case len(r.revisions) == 0 && s.hasReadSecretsIn(r.Namespace):
			s.unowned = append(s.unowned, r.unowned...) // Uninstalling the release has left these.
		default:
			s.findUnmanagedRelease(r)
		}
	}
}

func (s *scan) hasReadSecretsIn(namespace string) bool {
	isScanned := slices.Contains(s.Scope.Namespaces, metav1.NamespaceAll) || slices.Contains(s.Scope.Namespaces, namespace)
	return isScanned && !slices.ContainsFunc(s.list.Unread, func(unread handmade.Unread) bool { return unread.Resource == "secrets" })
}

func (s *scan) findRevision(r *release) {
	if len(r.revisions) == 0 {
		return
	}
	switch latest := r.revisions[len(r.revisions)-1]; {
	case !latest.ByHand:
	case s.isPartOfFix(latest.Object):
		s.list.Counts.Held++
	default:
		finding := r.finding(Revision, latest.Object)
		if finding.Owner = r.owner; finding.Owner == nil {
			finding.Owner = s.releaseOwner(r)
		}
		if finding.Release.Objects = []v1alpha1.ObjectRef{}; finding.Owner != nil && !KeepsRevisions(*finding.Owner) {
			finding.Notes = []string{finding.Owner.Engine + " does not use Helm's revisions. With them, helm uninstall would delete what it manages."}
		}
		s.add(finding, latest.Reason)
	}
}

func (s *scan) findUnmanagedRelease(r *release) {
	all := slices.Clone(r.unowned)
	for _, revision := range r.revisions {
		if revision.ByHand {
			all = append(all, revision.Object)
		}
	}
	inReach := slice.Where(all, func(part handmade.Object) bool { return s.isInReach(part.Ref) })
	if len(inReach) == 0 || r.hasOthers && len(r.unowned) == 0 || slices.ContainsFunc(all, isKubernetes) {
		return
	}
	// The revisions come last, so this is the latest one that could be read.
	finding, reason := r.finding(Release, all[len(all)-1]), ""
	for _, part := range all {
		if why := s.whyBootstrap(part); why != "" && !part.Ref.IsNamespace() {
			s.list.Bootstrap = append(s.list.Bootstrap, Excused{finding.Object, why})
			return
		}
		reason = cmp.Or(part.Reason, reason)
		finding.HoldsManaged = finding.HoldsManaged || s.holdsManaged(part.Ref)
	}
	if !slices.ContainsFunc(all, func(part handmade.Object) bool { return !s.isPartOfFix(part) }) {
		s.list.Counts.Held++
		return
	}
	finding.Apps, finding.IsPartial = s.apps[r.Namespace], len(s.list.Unread) > 0 || !slices.Contains(s.Scope.Namespaces, metav1.NamespaceAll)
	s.add(finding, reason)
}

func (r *release) finding(of Type, about handmade.Object) Finding {
	release := &HelmRelease{Namespace: r.Namespace, Name: r.Name, Revisions: []v1alpha1.ObjectRef{}, Objects: []v1alpha1.ObjectRef{}}
	for _, revision := range r.revisions {
		if release.Revision = revision.number; revision.ByHand {
			release.Revisions = append(release.Revisions, revision.Ref)
		}
	}
	for _, object := range r.unowned {
		release.Objects = append(release.Objects, object.Ref)
	}
	return Finding{Type: of, Object: about.Ref, Tool: about.Tool, At: new(metav1.NewTime(about.CreatedAt)), Release: release}
}
