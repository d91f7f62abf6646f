// Command clidoc writes the plugin's help as one page of Markdown, to the file that its argument names.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/cli"
	"gitonly.dev/gitonly/internal/plugin/session"
)

const opening = `<!-- make generate writes this page from the plugin's help. -->
# kubectl gitonly

Every verb takes kubectl's flags, such as ` + "`-n` and `--context`" + `. [Arguments and results](results.md) has what the verbs share.

| Verb | Does |
|---|---|
`

func main() {
	page, verbs := bytes.NewBufferString(opening), cli.NewCommand(session.New(session.Environment{})).Commands()
	for _, verb := range verbs {
		fmt.Fprintf(page, "| [%s](#%[1]s) | %s |\n", verb.Name(), verb.Short)
	}
	for _, verb := range verbs {
		fmt.Fprintf(page, "\n## %s\n\n```text\nkubectl gitonly %s\n", verb.Name(), verb.Use)
		flags := verb.LocalFlags()
		// These two only go with -o go-template, as in kubectl. Not every verb has them.
		_, _ = flags.MarkHidden("template"), flags.MarkHidden("allow-missing-template-keys")
		for _, part := range []string{verb.Long, verb.Example, flags.FlagUsagesWrapped(140)} {
			if part != "" {
				fmt.Fprintf(page, "\n%s\n", strings.TrimRight(part, "\n"))
			}
		}
		page.WriteString("```\n")
	}
	if err := os.WriteFile(os.Args[1], page.Bytes(), 0o644); err != nil { //nolint:gosec // Anyone may read the manual.
		log.Fatal(err)
	}
}
