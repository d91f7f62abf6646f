package discard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// addDependents adds what the deleted objects own, contain or define. It fails if any of that must stay, or may and cannot be seen.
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
	dependents, whyKept := map[types.UID][]v1alpha1.ObjectRef{}, map[types.UID]string{}
	quietly, _ := session.Listen(ctx, false)
	unread, err := finder.Scan(quietly, ownership.New(catalog.New(), config.Default(), nil), scope, func(seen handmade.Seen) {
		for _, parent := range p.parentsOf(seen) {
			dependents[parent], whyKept[seen.Ref.UID] = append(dependents[parent], seen.Ref), whyItMustStay(seen)
		}
	})
	if err != nil {
		return err
	}
	if err := p.allowForUnread(unread); err != nil {
		return err
	}
	for i := 0; i < len(p.Deletions); i++ { // The list grows.
		parent := p.Deletions[i].Object
		slices.SortFunc(dependents[parent.UID], func(a, b v1alpha1.ObjectRef) int { return cmp.Compare(a.String(), b.String()) })
		for _, child := range dependents[parent.UID] {
			if slices.ContainsFunc(p.Deletions, func(deletion Deletion) bool { return deletion.Object.UID == child.UID }) {
				continue
			}
			if why := whyKept[child.UID]; why != "" {
				return fmt.Errorf("nothing was changed: %s would go with %s, and %s", child, parent, why)
			}
			p.Deletions = append(p.Deletions, Deletion{Object: child, Data: child.IsSecret() || rollback.MayHoldData(child), With: &parent})
		}
	}
	return nil
}

// whyItMustStay also goes by managedFields, since a mark counts for nothing on an object with a parent, and a hub may track by any label.
func whyItMustStay(seen handmade.Seen) string {
	switch {
	case seen.Management != nil || engines.HaveWritten(seen.Metadata):
		return "an engine manages it"
	case seen.Reason != "":
		return "it has the annotation " + v1alpha1.AnnotationUnmanaged
	default:
		return ""
	}
}

// allowForUnread refuses to delete a container that may hold what was not listed. Any other object may own some of that.
func (p *Plan) allowForUnread(unread []handmade.Unread) error {
	for i := range p.Deletions {
		doomed := p.Deletions[i].Object
		for _, missed := range unread {
			_, group, _ := strings.Cut(doomed.Name, ".")
			if doomed.IsNamespace() || catalog.CRDs.Is(doomed) && (doomed.Name == missed.Resource || strings.HasPrefix(missed.Resource, group+"/")) {
				return fmt.Errorf("nothing was changed: %s could not be listed, so nothing shows what would go with %s", missed.Resource, doomed)
			}
			p.Deletions[i].Data = p.Deletions[i].Data || missed.Resource == "persistentvolumeclaims"
		}
	}
	if len(unread) > 0 {
		p.Notes = append(p.Notes, "Some kinds could not be listed, so more may go with these than is shown.")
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
