package catalog

import (
	"slices"
	"testing"
)

// tagged is a digest that can be found by one word.
type tagged struct{ name, tag string }

func (d *tagged) Topics() []Topic { return []Topic{TopicOf(d.tag)} }

func TestTheIndexFollowsEveryChange(t *testing.T) {
	widgets, gadgets := Kind{Group: "example.com", Kind: "Widget", Resource: "widgets"}, Kind{Group: "example.com", Kind: "Gadget"}
	c := New()
	put := func(kind Kind, name, tag string) { c.put(kind.Key("", name), &tagged{name, tag}) }
	for _, step := range []struct {
		name   string
		do     func()
		red    []string
		served string
	}{
		{"adding", func() { put(widgets, "a", "red"); put(widgets, "b", "red"); put(gadgets, "g", "red") }, []string{"a", "b", "g"}, ""},
		{"updating", func() { put(widgets, "a", "blue") }, []string{"b", "g"}, ""},
		{"listing again", func() { c.replace(widgets, "v2", map[Key]any{widgets.Key("", "c"): &tagged{"c", "red"}}) }, []string{"c", "g"}, "v2"},
		{"deleting", func() { c.put(gadgets.Key("", "g"), nil) }, []string{"c"}, "v2"},
		{"removing the CRD", func() { c.replace(widgets, "", nil) }, nil, ""},
	} {
		step.do()
		var red []string
		for _, digest := range About[*tagged](c, TopicOf("red")) {
			red = append(red, digest.name)
		}
		slices.Sort(red)
		if resource, _ := c.Serves(widgets.Key("", "")); !slices.Equal(red, step.red) || resource.Version != step.served {
			t.Errorf("after %s: found %v, served as %q", step.name, red, resource.Version)
		}
	}
	if len(c.topics.first)+len(c.topics.later)+len(All[*tagged](c)) != 0 {
		t.Errorf("an empty catalog keeps %v and %v", c.topics, c.digests)
	}
}
