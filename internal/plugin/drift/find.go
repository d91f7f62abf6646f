package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Options say what to look at.
type Options struct {
	// Scope may be empty if there are Apps. It is then wherever those deploy.
	Scope handmade.Scope
	// Apps narrow the findings to those of some apps, and to the hand-made objects beside them.
	Apps []annotation.App
	// ListExcused fills in the List's Unmanaged and Bootstrap.
	ListExcused bool

	// keepsLive fills in each Finding's Live.
	keepsLive bool
}

// scan keeps little of each object. Only at its end is it known where engines deploy, and so what is a finding.
type scan struct {
	*session.Session
	Options
	finder    *handmade.Finder
	known     ownership.Cluster
	directory *actor.Directory
	records   *windows.Records
	// open has the open windows that cover each namespace.
	open           map[string][]*windows.Window
	hasGuard       bool
	guardNamespace string
	list           *List

	// apps are those that have objects in each namespace, and under the empty name all that were seen.
	apps         map[string][]App
	managedKinds map[schema.GroupResource]bool
	// edited are the managed objects that a person's tool has written to.
	edited map[schema.GroupVersionResource][]v1alpha1.ObjectRef
	// unowned are the objects that a person may have made, or that Git has dropped.
	unowned  []handmade.Object
	releases map[releaseKey]*release
	// access has the objects that let an engine into this cluster.
	access map[catalog.Key]bool
}

// Find reads the metadata of every object in scope, and the content of those that people have edited.
func Find(ctx context.Context, from *session.Session, options Options) (*List, error) {
	ctx, _ = session.Listen(ctx, false) // Listing a deprecated kind draws a warning.
	s := &scan{
		Session: from, Options: options,
		list: &List{
			TypeMeta: results.Kind("DriftList"), Namespaces: []string{}, Items: []Finding{}, Unread: []handmade.Unread{}, Syncs: []Sync{},
			Unmanaged: []Excused{}, Bootstrap: []Excused{},
		},
		apps: map[string][]App{}, managedKinds: map[schema.GroupResource]bool{},
		edited: map[schema.GroupVersionResource][]v1alpha1.ObjectRef{}, releases: map[releaseKey]*release{}, access: map[catalog.Key]bool{},
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	unread, err := s.finder.Scan(ctx, s.known, s.Scope, s.note)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster: %w", err)
	}
	s.addUnread(unread...)
	if err := s.checkFound(unread); err != nil {
		return nil, err
	}
	s.findFields(ctx)
	s.findAccess(ctx)
	s.findReleases()
	s.findObjects()
	s.finish(ctx)
	return s.list, ctx.Err()
}

// note sorts one object.
func (s *scan) note(seen handmade.Seen) {
	if s.list.Counts.Objects++; s.list.Counts.Objects%handmade.PageSize == 0 {
		s.Progress(fmt.Sprintf("Reading %s: %d objects so far", s.list.Where(), s.list.Counts.Objects))
	}
	relation := ownership.Relation("")
	if seen.Management != nil {
		relation = seen.Management.Relation
	}
	isManaged := relation == ownership.Managed || relation == ownership.Orphan
	if isManaged && !isChartOfRelease(seen) {
		s.noteManaged(seen)
	}
	if seen.Metadata.Terminating() || s.noteRelease(seen, isManaged) {
		return
	}
	if isManaged && s.isDropped(seen) || seen.ByHand || seen.Unsigned {
		s.unowned = append(s.unowned, seen.Object)
		s.noteToken(seen)
	}
	if relation != "" && !s.isDropped(seen) && len(HandManagers(seen.Metadata)) > 0 {
		resource := schema.GroupVersionResource{Group: seen.Ref.Group, Version: seen.Ref.Version, Resource: seen.Resource}
		s.edited[resource] = append(s.edited[resource], seen.Ref)
	}
}

// isDropped needs the owner's own word. An owner that is missing, or does not list an object, may be the namesake of one on a hub.
func (s *scan) isDropped(seen handmade.Seen) bool {
	if seen.Management == nil || seen.Management.Listing != gitops.Dropped || seen.Metadata.HasParent() {
		return false
	}
	owner := s.known.Owners.Get(seen.Management.Owner)
	return owner != nil && owner.InCluster && seen.Management.Silence == ""
}

func (s *scan) noteManaged(seen handmade.Seen) {
	s.list.Counts.Managed++
	s.managedKinds[schema.GroupResource{Group: seen.Ref.Group, Resource: seen.Resource}] = true
	if seen.Management.Owner.Name == "" {
		return
	}
	for _, namespace := range []string{seen.Ref.HomeNamespace(), metav1.NamespaceAll} {
		apps := s.apps[namespace]
		i := slices.IndexFunc(apps, func(app App) bool { return app.Owner == seen.Management.Owner })
		if i < 0 {
			i, s.apps[namespace] = len(apps), append(apps, App{Owner: seen.Management.Owner})
		}
		if app := &s.apps[namespace][i]; app.Sample.Name == "" && seen.Management.Relation == ownership.Managed && !seen.Management.Hook {
			app.Sample = seen.Ref
		}
	}
}

// checkFound keeps an empty list from passing for a clean one.
func (s *scan) checkFound(unread []handmade.Unread) error {
	switch {
	case s.list.Counts.Objects == 0 && s.list.Failed():
		return errors.New("cannot read the cluster: " + strings.Join(s.list.Gaps(), " "))
	case s.list.Counts.Objects == 0 && len(unread) > 0:
		return fmt.Errorf("found nothing that you may list in %s. Name your namespace with -n", s.list.Where())
	case len(s.Apps) > 0 && !slices.ContainsFunc(s.apps[metav1.NamespaceAll], s.isNamedApp):
		return fmt.Errorf("no object of an app called %s was found in %s. Name its namespace with -n, or use -A", s.Apps[0], s.list.Where())
	default:
		return nil
	}
}

// add keeps a finding, unless the object's annotation gives a reason for it.
func (s *scan) add(finding Finding, reason string) {
	isBeside := finding.Object.Namespace != "" && slices.ContainsFunc(finding.Apps, s.isNamedApp)
	if len(s.Apps) > 0 && !s.isNamed(finding.Owner) && !isBeside {
		return
	}
	if reason = strings.TrimSpace(reason); reason != "" {
		s.list.Unmanaged = append(s.list.Unmanaged, Excused{finding.Object, plain.Shorten(credential.Redact(reason), 500)})
		return
	}
	finding.Commands = s.commandsFor(finding)
	s.list.Items = append(s.list.Items, finding)
}

// isNamed is true of an owner, which may be nil, that Apps name.
func (s *scan) isNamed(owner *v1alpha1.OwnerRef) bool {
	return slices.ContainsFunc(s.Apps, func(app annotation.App) bool { return app.Is(owner) })
}

func (s *scan) isNamedApp(app App) bool { return s.isNamed(&app.Owner) }

func (s *scan) addUnread(more ...handmade.Unread) {
	for _, unread := range more {
		if !slices.ContainsFunc(s.list.Unread, func(other handmade.Unread) bool {
			return other.Resource == unread.Resource && other.Namespace == unread.Namespace
		}) {
			s.list.Unread = append(s.list.Unread, unread)
		}
	}
}

func (s *scan) finish(ctx context.Context) {
	l := s.list
	slices.SortStableFunc(l.Items, func(a, b Finding) int { return compareRefs(a.Object, b.Object) })
	for _, excused := range [][]Excused{l.Unmanaged, l.Bootstrap} {
		slices.SortFunc(excused, func(a, b Excused) int { return compareRefs(a.Object, b.Object) })
	}
	if l.Counts.Unmanaged, l.Counts.Bootstrap = len(l.Unmanaged), len(l.Bootstrap); !s.ListExcused {
		l.Unmanaged, l.Bootstrap = nil, nil
	}
	asked := map[v1alpha1.OwnerRef]bool{}
	for _, finding := range l.Items {
		if finding.Type == Fields && finding.Owner != nil && !asked[*finding.Owner] {
			asked[*finding.Owner] = true
			if sync, _ := SyncOf(ctx, s.Session, *finding.Owner); sync.IsBehind {
				l.Syncs = append(l.Syncs, sync)
			}
		}
	}
}

func compareRefs(a, b v1alpha1.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
}
