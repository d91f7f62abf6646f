package catalog

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type numbered int

func (numbered) Topics() []Topic { return nil }

func TestTheIndexIsAListForEachTopic(t *testing.T) {
	random, c, lists := rand.New(rand.NewPCG(1, 2)), New(), map[Topic][]numbered{}
	for step := range 5000 {
		topic, digest := Topic(random.IntN(3)), numbered(random.IntN(4))
		if random.IntN(2) == 0 {
			c.topics.add(topic, digest)
			lists[topic] = append(lists[topic], digest)
		} else {
			c.topics.remove(topic, digest)
			lists[topic] = slices.DeleteFunc(lists[topic], func(other numbered) bool { return other == digest })
		}
		_, keepsList := c.topics.later[topic]
		if got := About[numbered](c, topic); !slices.Equal(got, lists[topic]) || keepsList != (len(got) > 1) {
			t.Fatalf("after step %d: got %v, want %v, and a slice is kept: %t", step, got, lists[topic], keepsList)
		}
	}
}
