package catalog

import "slices"

// index has the digests of each topic, in the order in which they came. Nearly every topic is one managed object, with
// one owner, so the first digest takes no slice.
type index struct {
	first map[Topic]Indexed
	later map[Topic][]Indexed
}

func (x index) add(topic Topic, digest Indexed) {
	if x.first[topic] == nil {
		x.first[topic] = digest
	} else {
		x.later[topic] = append(x.later[topic], digest)
	}
}

func (x index) remove(topic Topic, digest Indexed) {
	later := slices.DeleteFunc(x.later[topic], func(other Indexed) bool { return other == digest })
	switch {
	case x.first[topic] != digest:
	case len(later) == 0:
		delete(x.first, topic)
	default:
		x.first[topic] = later[0]
		later = slices.Delete(later, 0, 1)
	}
	if len(later) == 0 {
		delete(x.later, topic)
	} else {
		x.later[topic] = later
	}
}
