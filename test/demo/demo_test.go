package main

import "testing"

// The story checks each of its own steps, and fails t when one goes wrong.
func TestANewcomerSeesTheDemoThroughToItsEnd(t *testing.T) {
	newStage(t, t.Output()).tellStory()
}
