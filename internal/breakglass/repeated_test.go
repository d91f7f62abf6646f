package breakglass_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// repeat is the story's first write again, on top of another version.
func (s *story) repeat(version string, edit func(*v1alpha1.Change)) breakglass.Repeated {
	change := *s.record.Status.Changes[0].DeepCopy()
	change.At = metav1.NewMicroTime(s.now)
	edit(&change)
	return breakglass.Repeated{Changes: []v1alpha1.Change{change}, ResourceVersion: version}
}

func unedited(*v1alpha1.Change) {}

func TestOnlyTheSameWriteSoonAfterIsARepeat(t *testing.T) {
	for name, test := range map[string]struct {
		story *story
		edit  func(*v1alpha1.Change)
		want  bool
	}{
		"the same":              {newStory(t), unedited, true},
		"by someone else":       {newStory(t), func(change *v1alpha1.Change) { change.By = "other" }, false},
		"to another value":      {newStory(t), func(change *v1alpha1.Change) { change.After = "8" }, false},
		"from another value":    {newStory(t), func(change *v1alpha1.Change) { change.Before = "4" }, false},
		"of another field":      {newStory(t), func(change *v1alpha1.Change) { change.Steps = []string{"f:data"} }, false},
		"of another object":     {newStory(t), func(change *v1alpha1.Change) { change.Object.UID = "second" }, false},
		"after the first shows": {newStory(t).see(9, "11"), unedited, false},
		"much later":            {newStory(t).after(breakglass.StorageDelay - time.Second), unedited, false},
	} {
		if got := test.story.repeat("11", test.edit).IsIn(test.story.record, test.story.now); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

func TestARepeatMayBeStoredLateOrOutOfOrder(t *testing.T) {
	overtaken := func(version string) breakglass.Event {
		return breakglass.Admitted{Write: breakglass.Write{Object: checkout, ResourceVersion: version}}
	}
	s := newStory(t).apply(overtaken("10")).after(time.Second)
	s.apply(s.repeat("12", unedited), s.repeat("11", unedited), overtaken("11"))
	if got := s.after(breakglass.StorageDelay).cannotRead().String(); got != "Open Held/WindowOpen?" {
		t.Errorf("the last attempt was not overtaken, but the record is %s", got)
	}
	if got := s.see(9, "13").apply(s.repeat("14", unedited)).String(); got != "Open Held/WindowOpen" {
		t.Errorf("after a repeat that came too late, the record is %s", got)
	}
}

// The validating webhook asks this of a write that the mutating one may have missed, perhaps with a cache that is behind.
func TestAnEarlierWriteToAFieldIsNoRecordOfALaterOne(t *testing.T) {
	for name, test := range map[string]struct {
		from, to string
		later    time.Duration
		want     bool
	}{
		"the same write":                        {"3", "9", 0, true},
		"the same, which a webhook rewrote":     {"3", "8", 0, true},
		"the same again, after it was refused":  {"3", "9", time.Second, true},
		"another value, after it was refused":   {"3", "8", time.Second, false},
		"the next write":                        {"9", "8", 0, false},
		"one after writes that the cache lacks": {"7", "8", 0, false},
	} {
		s := newStory(t)
		s.record.Status.Changes[0].Evidence.Manager = "kubectl"
		changes := s.repeat("11", func(change *v1alpha1.Change) { change.Before, change.After = test.from, test.to }).Changes
		now := s.now.Add(test.later)
		written := fieldstest.YAML(t, `{metadata: {managedFields: [{manager: kubectl, time: "`+timetext.Format(now)+`"}]}}`)
		if got := (breakglass.View{Object: checkout, Now: now, Records: []*v1alpha1.BreakGlass{s.record}}).HasRecorded(changes, written); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
