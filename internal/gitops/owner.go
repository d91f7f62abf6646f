package gitops

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
)

// Owner is the digest of an object of an OwnerKind.
type Owner struct {
	Kind *OwnerKind
	Ref  v1alpha1.OwnerRef
	// Generator is the owner that made this one from a template, if this one says so.
	Generator *v1alpha1.OwnerRef
	// InCluster is set if its spec names the cluster that it is in, and for a mirror. Another may know this cluster by another name.
	InCluster bool
	// Destination is the topic of the owners that give their cluster the same name. It finds none that is InCluster.
	Destination catalog.Topic
	// Complete is set if absence from the inventory proves that Git has dropped an object.
	Complete bool
	// ListsOnlyApplied is set if the inventory has nothing that Git declares and the engine has yet to create.
	ListsOnlyApplied bool
	// Revision changes whenever the desired state does.
	Revision string
	// Commit is the revision, as the engine names it, that it is applying or has last compared. It may be empty.
	Commit string
	// Applied is set if the engine has applied Commit, or found nothing to apply.
	Applied bool
	// Syncing is set while a sync runs. Commit may then be older than the one that was last compared.
	Syncing bool
	// ComparedAt is when the engine last compared the cluster with Git.
	ComparedAt time.Time
	// Failure is one word for why the last sync failed, or empty. The engine's message is not kept, since it can quote a Secret.
	Failure string
	// Stop is set if it was the guard that made the last sync fail.
	Stop        Stop
	Terminating bool
	// Detail is the engine's own.
	Detail any
	// Mirrored is set on a spoke, for an owner on a hub.
	Mirrored *Mirrored
	// Exported is the link's own, on a hub.
	Exported any

	inventory  []item
	namespaces []string
	// clusterScoped has the home namespaces of the cluster-scoped objects.
	clusterScoped []string
	samples       []catalog.Key
	groups        []string
	// kinds are the topics of the custom kinds that it declares objects of.
	kinds []catalog.Topic
	// crds are the topics of those that it declares. They are kept only for an owner that is not known to be local.
	crds []catalog.Topic
}

// Listing is what an owner's inventory says of an object.
type Listing uint8

// The listings.
const (
	Unlisted Listing = iota
	// Dropped is proof that Git no longer has the object.
	Dropped
	// Undecided is tracked by an owner that cannot reach Git.
	Undecided
	// Declared is in Git, and may differ from it.
	Declared
	// Corrected is in Git, and the engine overwrites any drift as a matter of course.
	Corrected
	// Synced is in Git, and was found equal to it.
	Synced
)

// InGit reports whether Git has the object.
func (l Listing) InGit() bool { return l >= Declared }

// InSync reports whether the fields that Git sets can be taken to have Git's values.
func (l Listing) InSync() bool { return l >= Corrected }

// item keeps a hash in place of names, so that a quarter of a million fit in a few MiB.
type item struct {
	topic   catalog.Topic
	listing Listing
}

// Each sort of topic has fields of its own, since a hash covers a value's fields, and not its type.
type (
	contentsOf  struct{ namespace string }
	instancesOf struct{ group, kind string }
	perhaps     struct{ topic catalog.Topic }
)

// Perhaps is a topic's twin for the owners whose destination may be another name for this cluster.
func Perhaps(topic catalog.Topic) catalog.Topic { return catalog.TopicOf(perhaps{topic}) }

// ContentsOf is the topic of the owners that have objects in a namespace.
func ContentsOf(namespace string) catalog.Topic { return catalog.TopicOf(contentsOf{namespace}) }

// MirrorsOf is the topic of the mirrored owners of one name.
func MirrorsOf(owner v1alpha1.OwnerRef) catalog.Topic { return catalog.TopicOf(owner) }

// InstancesOf is the topic of the owners that have objects of a custom kind.
func InstancesOf(group, kind string) catalog.Topic { return catalog.TopicOf(instancesOf{group, kind}) }

// SetInventory must be called before the owner is shared.
func (o *Owner) SetInventory(listings map[catalog.Key]Listing) {
	o.inventory = make([]item, 0, len(listings))
	for key, listing := range listings {
		o.inventory = append(o.inventory, item{catalog.TopicOf(key), listing})
		if listing >= Undecided {
			o.noteContainers(key)
		}
		if listing.InGit() {
			o.noteForLookup(key)
		}
	}
	slices.SortFunc(o.inventory, func(a, b item) int { return cmp.Compare(a.topic, b.topic) })
}

func (o *Owner) noteContainers(key catalog.Key) {
	if key.Namespace == "" {
		o.noteClusterScoped(key)
	} else if !slices.Contains(o.namespaces, key.Namespace) {
		o.namespaces = append(o.namespaces, key.Namespace)
	}
	if kind := InstancesOf(key.Group, key.Kind); strings.Contains(key.Group, ".") && !slices.Contains(o.kinds, kind) {
		o.kinds = append(o.kinds, kind)
	}
}

// Lists looks an object up in the inventory. A nil owner lists nothing.
func (o *Owner) Lists(object v1alpha1.ObjectRef) Listing {
	if o == nil {
		return Unlisted
	}
	key := catalog.KeyOf(object)
	listing := o.lists(key)
	// Many charts give a cluster-scoped object a namespace, which then shows in a HelmRelease's inventory.
	for i := 0; listing == Unlisted && object.Namespace == "" && i < len(o.namespaces); i++ {
		key.Namespace = o.namespaces[i]
		listing = o.lists(key)
	}
	return listing
}

// Omits is true only of an owner that has a list of its objects.
func (o *Owner) Omits(object v1alpha1.ObjectRef) bool {
	return (o.Complete || len(o.inventory) > 0) && o.Lists(object) == Unlisted
}

func (o *Owner) lists(key catalog.Key) Listing {
	i, found := slices.BinarySearchFunc(o.inventory, catalog.TopicOf(key), func(a item, topic catalog.Topic) int {
		return cmp.Compare(a.topic, topic)
	})
	if !found {
		return Unlisted
	}
	return o.inventory[i].listing
}

// Topics lets the catalog find a local owner by an object that it declares, or by that object's namespace.
func (o *Owner) Topics() []catalog.Topic {
	var topics []catalog.Topic
	if o.Stop != NotStopped {
		topics = append(topics, Stopped)
	}
	if o.Mirrored != nil {
		topics = append(topics, MirrorsOf(o.Ref))
		if o.Mirrored.Spec.Unrouted {
			topics = append(topics, Unrouted)
		}
	}
	containers := slices.Clone(o.kinds)
	for _, namespace := range o.namespaces {
		containers = append(containers, ContentsOf(namespace))
	}
	if !o.InCluster {
		for _, topic := range append(containers, o.crds...) {
			topics = append(topics, Perhaps(topic))
		}
		return append(topics, o.Destination)
	}
	topics = slices.Grow(append(topics, containers...), len(o.inventory))
	for _, item := range o.inventory {
		if item.listing.InGit() {
			topics = append(topics, item.topic)
		}
	}
	return topics
}
