package modules

import "maps"

// Salvage returns the modules that compile together, and why each of the others does not.
// A module that needs a rule of a bad one is left out too.
func Salvage(sources map[string]string) (usable map[string]string, faults Errors) {
	usable = maps.Clone(sources)
	for len(usable) > 0 {
		_, found := Compile(usable)
		if len(found) == 0 {
			break
		}
		before := len(usable)
		for _, fault := range found {
			faults = append(faults, fault)
			delete(usable, fault.File)
		}
		if len(usable) == before { // No single module is to blame.
			clear(usable)
		}
	}
	return usable, faults
}
