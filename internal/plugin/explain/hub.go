package explain

import (
	"context"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// lookFurther is for an owner that is not in this cluster. It asks the hub that the user has named, or else the guard.
func (e *Explanation) lookFurther(ctx context.Context, s *session.Session, known ownership.Cluster, subject gitops.Subject, marked *ownership.Management) (*ownership.Management, error) {
	if marked.Owner.Name == "" {
		e.note("It has no mark, so only a hub's link could tell which %s has it.", marked.Owner.Kind)
		return marked, nil
	}
	if s.OwnerContext != "" {
		if _, err := windows.ReadOnHub(ctx, s, known, marked.Owner, subject.Ref); err != nil {
			return nil, err
		}
		management, _ := known.Resolve(ctx, subject)
		return management, nil
	}
	if heard, _ := s.AskForOrigin(ctx, byref.Stub(subject.Ref)); heard.Origin != nil && !heard.Origin.IsUnseen {
		marked.Sources = heard.Origin.Sources
		e.note("The owner is on a hub, and you may not list its mirror. The guard knows its ignore rules, which are missing here.")
	} else {
		e.note("The owner is not in this cluster, so its source and its ignore rules are missing here. If it is on a hub: %s", s.ViaHub())
	}
	return marked, nil
}

func (e *Explanation) noteHub(management *ownership.Management) {
	switch {
	case management.Silence != "":
		e.note("The owner is on the hub %s, whose link %s. This is how it stood then.", management.Hub, management.Silence)
	case management.Hub != "":
		e.note("The owner is on the hub %s.", management.Hub)
	}
}
