package store

import "gitonly.dev/gitonly/api/v1alpha1"

// All are the cached records with their parts, in no order. They must not be changed.
func (s *Store) All() []*v1alpha1.BreakGlass { return s.wholeOfEach(s.Heads()) }

// Heads is All without the parts. It reads the cache once, so it misses no record whose state is just changing.
func (s *Store) Heads() []*v1alpha1.BreakGlass {
	var heads []*v1alpha1.BreakGlass
	for _, object := range s.cached.List() {
		if record, ok := object.(*v1alpha1.BreakGlass); ok && record.Status.State != "" {
			heads = append(heads, record)
		}
	}
	return heads
}

func (s *Store) wholeOfEach(heads []*v1alpha1.BreakGlass) []*v1alpha1.BreakGlass {
	for i, head := range heads {
		heads[i] = s.Whole(head)
	}
	return heads
}
