package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

// step is a command in a console block, and what the page shows that it prints.
type step struct{ command, output string }

// blocks are the contents of a page's fenced blocks of one language. A line that ends in a backslash is joined to the next.
func blocks(t *testing.T, page, language string) []string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(cluster.Root(t), page))
	cluster.Must(t, err)
	var found []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(string(content), -1) {
		found = append(found, strings.ReplaceAll(match[1], "\\\n", ""))
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

func transcript(t *testing.T, page string) []step {
	t.Helper()
	var steps []step
	for _, block := range blocks(t, page, "console") {
		if !strings.HasPrefix(block, "$ ") {
			t.Fatalf("a console block of %s does not start with a command:\n%s", page, block)
		}
		for line := range strings.Lines(block) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				steps = append(steps, step{command: strings.TrimSpace(command)})
			} else {
				steps[len(steps)-1].output += line
			}
		}
	}
	return steps
}

// varying matches what differs from run to run: dates, times, lengths of time, and commits or other hashes.
// A time is printed with its date if that is not today's, as for a window that is opened just before midnight.
var varying = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?|\d{4}-\d\d-\d\d|T?\d\d:\d\d(:\d\d)?Z?|\b(\d+[hms])+\b|\b[0-9a-f]{6,40}\b`)

// shows reports whether a page shows what was printed, apart from spacing and what varies. A line of three dots stands for any lines.
func shows(page, printed string) bool {
	normal := func(text string) (lines []string) {
		for line := range strings.Lines(varying.ReplaceAllString(text, "*")) {
			lines = append(lines, strings.Join(strings.Fields(line), " ")+"\n")
		}
		return slices.DeleteFunc(lines, func(line string) bool { return line == "\n" })
	}
	var pattern strings.Builder
	for _, line := range normal(page) {
		if line == "...\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(strings.Join(normal(printed), ""))
}

func TestATimeAfterMidnightIsATimeLikeAnyOther(t *testing.T) {
	if !shows("Open until 02:30 UTC\n", "Open until 2027-01-01 00:17 UTC\n") {
		t.Error("the date counts as a difference")
	}
}

func TestOnlyTimesHashesAndSpacingMayDifferFromAPage(t *testing.T) {
	const page = "Open until 02:30 (29m left)\n...\nspec.replicas  3 -> 10  commit 4f2a9c1\n"
	for printed, want := range map[string]bool{
		"Open until 11:05 (30m left)\nspec.replicas 3 -> 10 commit 0b7d6a5\n":         true,
		"Open until 11:05 (9m5s left)\nmore\n\nspec.replicas 3 -> 10 commit 0b7d6a5":  true,
		"Open until 11:05 (30m left)\nspec.replicas 3 -> 11 commit 0b7d6a5\n":         false,
		"Open until 11:05 (30m left)\nspec.replicas 3 -> 10 commit 0b7d6a5\nWarning:": false,
	} {
		if shows(page, printed) != want {
			t.Errorf("%q: want %t", printed, want)
		}
	}
}
