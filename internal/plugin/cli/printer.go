package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/text/plain"
)

// printer prints what a verb returns: for a person, or under -o for a script. Its Target writes the commands to paste.
type printer struct {
	*targets.Target
	output resultOutput
}

func newPrinter(s *session.Session) *printer { return &printer{Target: &targets.Target{Session: s}} }

// command completes a verb's definition. It checks the command line, and connects, before it runs the verb.
func (p *printer) command(cmd *cobra.Command, run func(context.Context) error) *cobra.Command {
	p.Verb = cmd.Name()
	p.output.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p.Args, p.CommandLine = args, commandLineOf(cmd, args)
		if err := errors.Join(p.output.check(), p.Check()); err != nil {
			return err
		}
		if err := p.Connect(); err != nil {
			return err
		}
		return run(cmd.Context())
	}
	return cmd
}

// say prints one line for a person. Under -o it moves aside, to standard error.
func (p *printer) say(format string, args ...any) {
	out := p.Out
	if p.output.format != "" {
		out = p.ErrOut
	}
	p.line(out, format, args...)
}

// note prints one line that is never part of the result.
func (p *printer) note(format string, args ...any) { p.line(p.ErrOut, format, args...) }

func (p *printer) line(out io.Writer, format string, args ...any) {
	p.Progress("")
	fmt.Fprintln(out, plain.Line(fmt.Sprintf(format, args...)))
}

// emit prints a result if -o asks for one. For -o name, that is the records that it is about.
func (p *printer) emit(result any, about ...*windows.Window) error {
	p.Progress("")
	return p.output.print(p.Out, result, about...)
}

// agrees asks a question on the terminal. The answer is no unless it is y or yes.
func (p *printer) agrees(question string) bool {
	p.Progress("")
	fmt.Fprint(p.ErrOut, question+" [y/N] ")
	answer, _ := bufio.NewReader(p.In).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func recordsOf(items []results.Window) (records []*windows.Window) {
	for _, item := range items {
		records = append(records, item.Record)
	}
	return records
}
