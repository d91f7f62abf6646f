package discard

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// Deletion is an object that goes.
type Deletion struct {
	Object v1alpha1.ObjectRef `json:"object"`
	// Data is set if it may be the only copy of something.
	Data bool `json:"data,omitempty"`
	// With is the object whose deletion makes Kubernetes delete this one.
	With *v1alpha1.ObjectRef `json:"with,omitempty"`
}

func (p *Plan) addDeletions(ctx context.Context, s *session.Session, finding drift.Finding) error {
	for _, object := range finding.Doomed() {
		content, err := byref.Read(ctx, s.Client, object)
		if err != nil {
			return err
		}
		if finding.Type == drift.Release && content.Annotation("helm.sh/resource-policy") == "keep" {
			p.Notes = append(p.Notes, fmt.Sprintf("%s stays, as its chart asks.", object))
			continue
		}
		p.Deletions = append(p.Deletions, Deletion{Object: object, Data: finding.HoldsData(object, content)})
	}
	return nil
}

// addDependents adds what the deleted objects own, contain or define. It fails if an engine manages any of that.
func (p *Plan) addDependents(ctx context.Context, s *session.Session) error {
	if len(p.Deletions) == 0 {
		return nil
	}
	scope := handmade.Scope{Namespaces: []string{s.Namespace}}
	if slices.ContainsFunc(p.Deletions, func(deletion Deletion) bool { return deletion.Object.Namespace != s.Namespace }) {
		scope = handmade.Everywhere
	}
	finder, err := s.Finder()
	if err != nil {
		return err
	}
	dependents := map[types.UID][]handmade.Object{}
	isManaged := map[types.UID]bool{}
	quietly, _ := session.Listen(ctx, false)
	unread, err := finder.Scan(quietly, ownership.New(catalog.New(), config.Default(), nil), scope, func(seen handmade.Seen) {
		isManaged[seen.Ref.UID] = seen.Management != nil
		for _, parent := range p.parentsOf(seen) {
			dependents[parent] = append(dependents[parent], seen.Object)
		}
	})
	if err != nil {
		return err
	}
	if len(unread) > 0 && slices.ContainsFunc(p.Deletions, func(deletion Deletion) bool { return deletion.Data }) {
		p.Notes = append(p.Notes, "Some kinds could not be listed, so more may go with these than is shown.")
	}
	for i := 0; i < len(p.Deletions); i++ { // The list grows.
		parent := p.Deletions[i].Object
		slices.SortFunc(dependents[parent.UID], func(a, b handmade.Object) int { return cmp.Compare(a.Ref.String(), b.Ref.String()) })
		for _, child := range dependents[parent.UID] {
			if isManaged[child.Ref.UID] {
				return fmt.Errorf("nothing was changed: %s would go with %s, and an engine manages it", child.Ref, parent)
			}
			if !slices.ContainsFunc(p.Deletions, func(deletion Deletion) bool { return deletion.Object.UID == child.Ref.UID }) {
				p.Deletions = append(p.Deletions, Deletion{Object: child.Ref, Data: rollback.MayHoldData(child.Ref), With: &parent})
			}
		}
	}
	return nil
}

// parentsOf are the objects that an object's ownerReferences name, and its Namespace and CRD if the plan deletes those.
func (p *Plan) parentsOf(seen handmade.Seen) (parents []types.UID) {
	for reference := range seen.Metadata.Get("metadata", "ownerReferences").Items() {
		parents = append(parents, types.UID(reference.Get("uid").Text()))
	}
	for _, deletion := range p.Deletions {
		doomed := deletion.Object
		if doomed.IsNamespace() && doomed.Name == seen.Ref.Namespace || catalog.CRDs.Is(doomed) && doomed.Name == seen.Resource+"."+seen.Ref.Group {
			parents = append(parents, doomed.UID)
		}
	}
	return parents
}
