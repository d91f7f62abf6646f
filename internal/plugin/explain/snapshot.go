package explain

import (
	"context"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// somebody stands for any person. The default identities take this user for one, whatever the cluster's are.
var somebody = actor.User{Name: "somebody"}

// snapshotOf has no policy, since explain shows classes and not verdicts. That keeps OPA out of the plugin.
func snapshotOf(known ownership.Cluster, changes []*v1alpha1.Change) admission.Snapshot {
	known = ownership.New(known.Catalog, known.Config, ownership.ReadOnce(known.Reader))
	return admission.Snapshot{
		Now: time.Now(), Cluster: known, Directory: actor.NewDirectory(config.Default()), Filter: filter.New(known.Config, "", ""),
		HandMadeRequest: true,
		Windows:         pastChanges(changes),
		Authorize:       func(context.Context, actor.User, string, string) (bool, error) { return false, nil },
		// With no hasher at all, any value would pass for the undoing of a concealed change.
		Hasher: handedit.NewHasher(nil),
	}
}

// pastChanges shows the recorded changes, which tell what Git declares, as those of one window that has ended.
type pastChanges []*v1alpha1.Change

func (p pastChanges) Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View {
	record := &v1alpha1.BreakGlass{}
	for _, change := range p {
		record.Status.Changes = append(record.Status.Changes, *change)
	}
	return breakglass.View{Object: object, Now: now, Records: []*v1alpha1.BreakGlass{record}}
}

func (pastChanges) Refresh(_ context.Context, cached breakglass.View) (breakglass.View, error) {
	return cached, nil
}
