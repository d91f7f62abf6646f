package gitedit

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
)

// automatedLine matches a line that Flux's image automation sets, and has the ImagePolicy's namespace and name.
var automatedLine = regexp.MustCompile(`(?m)^.*#.*"\$imagepolicy": *"([^":]+):([^":]+).*`)

// noteAutomation warns of each changed line that the next automated commit may change back.
func (d *Draft) noteAutomation() {
	for _, c := range d.writable() {
		for _, name := range slices.Sorted(maps.Keys(c.pending)) {
			old, _ := c.root.ReadFile(name) // A new file has no such line.
			for _, line := range automatedLine.FindAllSubmatch(c.pending[name], -1) {
				if bytes.Count(c.pending[name], line[0]) > bytes.Count(old, line[0]) {
					d.note("Flux's image automation sets this image in %s, and will commit its own choice again. "+
						"Before the merge, make the ImagePolicy %s/%s choose this version, or suspend the automation.", name, line[1], line[2])
				}
			}
		}
	}
}
