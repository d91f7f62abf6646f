package link

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// timeToRead is how long a spoke gets to take an answer into its record.
const timeToRead = 5 * time.Second

// mirror is what the link remembers of one Mirror.
type mirror struct {
	// owner is the hub's own word. It is zero for a Mirror that the link has no owner for.
	owner v1alpha1.OwnerRef
	// marked is the owner as the Mirror names it.
	marked v1alpha1.OwnerRef

	// uid is empty while the spoke lacks the Mirror.
	uid         types.UID
	generation  int64
	fingerprint string
	asked       v1alpha1.MirrorStatus

	answers    []v1alpha1.RelayAnswer
	answeredAt time.Time
	// done is what has been done of the requests to wake the owner, and wokenAt is when that last was.
	done    v1alpha1.MirrorStatus
	wokenAt time.Time
}

func (c *connection) nameOf(ref v1alpha1.OwnerRef) string {
	return objectName(ref.Name, c.record.Name, ref)
}

// saw takes in a version of a Mirror. It may be older than the link's last write.
func (c *connection) saw(stored *v1alpha1.Mirror, isDeleted bool) {
	m := c.mirrors[stored.Name]
	switch {
	case m == nil && isDeleted:
		return
	case m == nil:
		m = &mirror{marked: stored.Spec.Owner, answers: stored.Spec.Answers}
		c.mirrors[stored.Name] = m
	case isDeleted && m.uid != stored.UID:
		return
	}
	if isDeleted {
		m.uid, m.fingerprint = "", ""
	} else if m.asked = stored.Status; m.uid != stored.UID || stored.Generation >= m.generation {
		m.uid, m.generation, m.fingerprint = stored.UID, stored.Generation, stored.Spec.Fingerprint
	}
	if m.owner.Name != "" {
		c.owners.add(m.owner)
	}
}

// adopt has every owner's mirror checked, and deletes those of the owners that went while the link was down.
func (c *connection) adopt(ctx context.Context) error {
	wanted := map[string]bool{}
	want := func(isWanted func(v1alpha1.OwnerRef) bool) {
		for _, owner := range c.view.Load().Owners.All() {
			if isWanted(owner.Ref) {
				wanted[c.nameOf(owner.Ref)] = true
				c.owners.add(owner.Ref)
			}
		}
	}
	want(func(ref v1alpha1.OwnerRef) bool { return c.spokeOf(ref) == c.spoke })
	// Naming every owner of a large hub takes a while, so that is done only if a mirror is left.
	if slices.ContainsFunc(slices.Collect(maps.Keys(c.mirrors)), func(name string) bool { return !wanted[name] }) {
		want(func(ref v1alpha1.OwnerRef) bool { return c.mirrors[c.nameOf(ref)] != nil })
	}
	for name := range c.mirrors {
		if !wanted[name] {
			if err := c.remove(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *connection) remove(ctx context.Context, name string) error {
	err := client.IgnoreNotFound(c.api.Delete(ctx, &v1alpha1.Mirror{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	if err == nil {
		delete(c.mirrors, name)
	}
	return err
}

// reflect brings one owner's Mirror up to date.
func (c *connection) reflect(ctx context.Context, ref v1alpha1.OwnerRef) error {
	known, name := c.view.Load(), c.nameOf(ref)
	owner, m := known.Owners.Get(ref), c.mirrors[name]
	if exportOf(owner) == nil || c.spokeOf(ref) != c.spoke {
		if delete(c.ranAt, ref); m == nil || c.isRetired() {
			return nil
		}
		return c.letGo(ctx, name, m, ref)
	}
	if m == nil {
		m = &mirror{}
		c.mirrors[name] = m
	}
	m.owner, m.marked = ref, exportOf(owner).marked
	isWatched := m.asked.WatchedUntil != nil && time.Now().Before(m.asked.WatchedUntil.Time)
	if isWatched {
		c.noteCommit(owner)
	}
	spec := c.specOf(known, owner, m.answers)
	if m.uid != "" && !isOutdated(m.fingerprint, spec.Fingerprint, isWatched) {
		return nil
	}
	if isWatched {
		c.eagerUntil = time.Now().Add(eagerFor)
	}
	if err := c.write(ctx, name, m, spec); err != nil {
		return fmt.Errorf("mirroring %s: %w", ref, err)
	}
	return nil
}

// hasLeft takes proof that an owner is gone, or deploys to another cluster.
func (c *connection) hasLeft(ref v1alpha1.OwnerRef) bool {
	areKnown, areEqual := c.compareCluster(c.spokeOf(ref))
	return exportOf(c.view.Load().Owners.Get(ref)) == nil || areKnown && !areEqual
}

// letGo is for an owner that is not placed here. A mirror that is deleted proves an orphan, and carries no more answers.
// So it stays until the owner has left, its pauses are over, and the spoke has had time to read that.
func (c *connection) letGo(ctx context.Context, name string, m *mirror, ref v1alpha1.OwnerRef) error {
	isPaused := slices.ContainsFunc(m.answers, func(answer v1alpha1.RelayAnswer) bool { return !answer.Phase.IsOver() })
	if c.hasLeft(ref) && (m.uid == "" || !isPaused && time.Since(m.answeredAt) > timeToRead) {
		return c.remove(ctx, name)
	}
	spec := v1alpha1.MirrorSpec{Hub: c.record.Name, Identity: c.record.Spec.Identity, Owner: m.marked, Object: "{}", Unrouted: true, Answers: m.answers}
	if m.owner, spec.Fingerprint = ref, digest(plain.JSON(spec)); m.uid != "" && m.fingerprint == spec.Fingerprint {
		return nil
	}
	return c.write(ctx, name, m, spec)
}

func (c *connection) write(ctx context.Context, name string, m *mirror, spec v1alpha1.MirrorSpec) (err error) {
	stored := &v1alpha1.Mirror{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if m.uid == "" {
		stored.Labels, stored.Spec = map[string]string{v1alpha1.LabelHub: c.record.Name}, spec
		stored.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Hub", Name: c.record.Name, UID: c.record.UID}}
		err = c.api.Create(ctx, stored)
	} else {
		replace := []map[string]any{{"op": "replace", "path": "/spec", "value": spec}}
		err = c.api.Patch(ctx, stored, client.RawPatch(types.JSONPatchType, []byte(plain.JSON(replace))))
	}
	if err == nil {
		m.uid, m.generation, m.fingerprint = stored.UID, stored.Generation, spec.Fingerprint
	}
	return err
}

func (c *connection) specOf(known *view, owner *gitops.Owner, answers []v1alpha1.RelayAnswer) v1alpha1.MirrorSpec {
	export, management := exportOf(owner), known.ManagementBy(owner)
	spec := v1alpha1.MirrorSpec{
		Hub: c.record.Name, Identity: c.record.Spec.Identity, Owner: export.marked, Sources: management.Sources, Answers: answers,
		Ancestors: known.Ancestors(owner), Neighbours: known.neighbourhood.Of(owner), Accounts: management.OtherAccounts,
	}
	if management.Account != "" {
		spec.Accounts = append([]string{management.Account}, spec.Accounts...)
	}
	for _, rule := range owner.Kind.Remote.CommonIgnoreRules(known.View, owner) {
		spec.Ignore = append(spec.Ignore, v1alpha1.IgnoreRule(rule))
	}
	for i, neighbour := range spec.Neighbours {
		if !c.isSameCluster(c.spokeOf(neighbour.Owner)) {
			spec.Neighbours[i] = anonymous(neighbour, spec.Sources, i)
		}
	}
	state := ""
	if owner.Applied || owner.Failure != "" {
		state = fmt.Sprintf("%t %s %d", owner.Applied, owner.Failure, owner.Stop)
	}
	spec.Fingerprint = strings.Join([]string{digest(export.gist, plain.JSON(spec)), state, digest(export.copy)}, "/")
	spec.Object = export.copy
	return spec
}

// anonymous tells a spoke that another cluster's app reads its repositories, and which files. It does not say which app that is.
func anonymous(neighbour v1alpha1.Relative, own []v1alpha1.Source, place int) v1alpha1.Relative {
	neighbour.Owner.Namespace, neighbour.Owner.Name = "", fmt.Sprintf("another-cluster-%d", place+1)
	neighbour.Sources = slice.Where(neighbour.Sources, func(source v1alpha1.Source) bool {
		return slices.ContainsFunc(own, func(other v1alpha1.Source) bool { return ownership.SameRepository(source.URL, other.URL) })
	})
	for i, source := range neighbour.Sources {
		if source.Helm != nil {
			neighbour.Sources[i].Helm = &v1alpha1.HelmSource{
				ReleaseName: neighbour.Owner.Name, Version: source.Helm.Version, SourceKind: source.Helm.SourceKind, ValueFiles: source.Helm.ValueFiles,
			}
		}
	}
	return neighbour
}

// isOutdated compares two fingerprints. Each is a gist, a state, and the digest of the whole copy. The state is empty while the
// engine is at work, so that a periodic look which finds nothing new costs no write, unless the spoke watches the owner.
func isOutdated(stored, wanted string, isWatched bool) bool {
	has, wants := strings.Split(stored, "/"), strings.Split(wanted, "/")
	return len(has) != len(wants) || has[0] != wants[0] || wants[1] != "" && has[1] != wants[1] || isWatched && has[2] != wants[2]
}
