package main

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

// An image's tag is the chart's version, and a node does not pull a tag that it has. So a chart that kept a released
// version would start the old program with the new flags.
func TestTheChartsVersionIsNotOneThatWasReleased(t *testing.T) {
	t.Chdir("../..")
	chart, err := readChart()
	must(t, err)
	changelog, err := os.ReadFile("CHANGELOG.md")
	must(t, err)

	var released []string
	for _, heading := range regexp.MustCompile(`(?m)^## (\S+) \(commit \w+\)$`).FindAllSubmatch(changelog, -1) {
		released = append(released, string(heading[1]))
	}
	if len(released) < 2 || slices.Contains(released, chart.version()) {
		t.Errorf("the chart has the version %s, and CHANGELOG.md gives %v as released", chart.version(), released)
	}
	if chart["appVersion"] != chart.version() {
		t.Errorf("the chart has the version %s, but its image the tag %s", chart.version(), chart["appVersion"])
	}
	if newest := regexp.MustCompile(`(?m)^## .*`).Find(changelog); string(newest) != "## "+chart.version()+" (unreleased)" {
		t.Errorf("the chart has the version %s, but CHANGELOG.md starts with %q", chart.version(), newest)
	}
}
