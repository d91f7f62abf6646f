package store

import "gitonly.dev/gitonly/api/v1alpha1"

// All are the cached records with their parts, in no order. They must not be changed.
func (s *Store) All() []*v1alpha1.BreakGlass {
	return s.wholeOfEach(append(s.Active(), s.lookUp(byState, string(v1alpha1.StateSettled))...))
}

func (s *Store) wholeOfEach(heads []*v1alpha1.BreakGlass) []*v1alpha1.BreakGlass {
	for i, head := range heads {
		heads[i] = s.Whole(head)
	}
	return heads
}
