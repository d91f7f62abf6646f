package helmvalues

import (
	"regexp"
	"slices"
	"strings"
)

var wordPattern = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

// synonyms are the ways in which charts and manifests spell the same word.
var synonyms = map[string]string{
	"argument": "arg", "flag": "arg", "option": "arg", "environment": "env", "configuration": "config", "conf": "config",
	"cfg": "config", "setting": "config", "enabled": "enable", "cmd": "command", "svc": "service",
	"mem": "memory", "version": "tag", "logging": "log", "manifest": "object", "deploy": "object",
}

// fillers say nothing of what a value is for.
var fillers = []string{
	"extra", "additional", "custom", "override", "count", "var", "variable", "enable", "create", "value", "spec", "template", "metadata", "yaml",
}

// words splits names such as extraEnvVars and LOG_LEVEL, and gives each word in one spelling.
func words(names ...string) []string {
	var all []string
	for _, name := range names {
		for _, word := range wordPattern.FindAllString(name, -1) {
			word = strings.TrimSuffix(strings.ToLower(word), "s")
			if synonym, ok := synonyms[word]; ok {
				word = synonym
			}
			if word != "" && !slices.Contains(fillers, word) && !slices.Contains(all, word) {
				all = append(all, word)
			}
		}
	}
	return all
}

// share is the part of some words that is among others. Words also count when run together, as in loglevel.
func share(some, others []string) float64 {
	found := 0
	for _, word := range some {
		if slices.ContainsFunc(others, func(other string) bool {
			return word == other || min(len(word), len(other)) > 2 && (strings.Contains(other, word) || strings.Contains(word, other))
		}) {
			found++
		}
	}
	return float64(found) / float64(max(len(some), 1))
}

var tokenPattern = regexp.MustCompile(`(?s)[\w.+-]+|.`)

// tokens splits text into words and what is between them. A version is one word.
func tokens(text string) []string { return tokenPattern.FindAllString(text, -1) }

// hunk is a run of tokens or lines that differs between two texts. It starts at an index of the first.
type hunk struct {
	start          int
	removed, added []string
}

// hunks aligns two sequences by their longest common subsequence.
func hunks(before, after []string) []hunk {
	skipped := 0
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after, skipped = before[1:], after[1:], skipped+1
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	const largestTable = 1 << 22
	if len(before)*len(after) > largestTable {
		return []hunk{{skipped, before, after}}
	}
	shared := make([][]int32, len(before)+1)
	for i := len(before); i >= 0; i-- {
		shared[i] = make([]int32, len(after)+1)
		for j := len(after) - 1; j >= 0 && i < len(before); j-- {
			if shared[i][j] = max(shared[i+1][j], shared[i][j+1]); before[i] == after[j] {
				shared[i][j] = shared[i+1][j+1] + 1
			}
		}
	}
	var all []hunk
	for i, j, inHunk := 0, 0, false; i < len(before) || j < len(after); {
		if i < len(before) && j < len(after) && before[i] == after[j] {
			i, j, inHunk = i+1, j+1, false
			continue
		}
		if !inHunk {
			all, inHunk = append(all, hunk{start: skipped + i}), true
		}
		if last := &all[len(all)-1]; j == len(after) || i < len(before) && shared[i+1][j] == shared[i][j] {
			last.removed, i = append(last.removed, before[i]), i+1
		} else {
			last.added, j = append(last.added, after[j]), j+1
		}
	}
	return all
}
