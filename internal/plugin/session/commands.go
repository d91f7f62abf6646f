package session

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/text/plain"
)

// Kubectl writes a command to paste, which reaches the same cluster as the same user. The namespace may be empty.
func (s *Session) Kubectl(namespace string, words ...string) string {
	return Kubectl(namespace, slices.Concat(words, s.ConnectionFlags())...)
}

// ConnectionFlags are those that the user gave to reach the cluster.
func (s *Session) ConnectionFlags() []string {
	return FlagWords("--kubeconfig", *s.Flags.KubeConfig, "--context", *s.Flags.Context, "--as", *s.Flags.Impersonate)
}

// Kubectl writes a command with no ConnectionFlags.
func Kubectl(namespace string, words ...string) string {
	command := slices.Concat([]string{"kubectl"}, words, FlagWords("-n", namespace))
	for i, word := range command {
		command[i] = plain.ShellWord(word)
	}
	return strings.Join(command, " ")
}

// Gitonly writes a command of the plugin.
func (s *Session) Gitonly(namespace, verb string, words ...string) string {
	if isRunning := len(s.CommandLine) > 0 && s.CommandLine[0] == verb; isRunning || verb == "patch" || verb == "status" {
		words = slices.Concat(words, FlagWords(FlagOwnerContext, s.OwnerContext, FlagOwnerNamespace, s.OwnerNamespace))
	}
	return s.Kubectl(namespace, append([]string{"gitonly", verb}, words...)...)
}

// GuardPods writes the command that shows whether the guard runs.
func (s *Session) GuardPods() string {
	return s.Kubectl("", "get", "pods", "-A", "-l", "app.kubernetes.io/name=gitonly")
}

// FlagWords takes flags and their values by turns, and leaves out those with no value.
func FlagWords(pairs ...string) (words []string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			words = append(words, pair...)
		}
	}
	return words
}

// Switch is a flag that takes no value, if it is set.
func Switch(flag string, isSet bool) []string {
	if !isSet {
		return nil
	}
	return []string{flag}
}
