package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/text/timetext"
	"gitonly.dev/gitonly/webhook"
)

var errDenied = errors.New("the write would be denied")

type reviewFlags struct {
	config, at        string
	policies, objects []string
	permitted         bool
}

func reviewCommand() *cobra.Command {
	var given reviewFlags
	command := &cobra.Command{
		Use:   "review FILE",
		Short: "Print the facts and the verdict for a saved AdmissionReview, with no cluster",
		Long: `Print the facts and the verdict for a saved AdmissionReview, as JSON. FILE may be - for standard input.
The exit code is 0 if the write would be allowed, 2 if it would be denied, and 1 after an error.`,
		Example: "  gitonly review request.json --policy freeze.rego --objects application.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			offline, err := given.offline()
			if err != nil {
				return err
			}
			body, err := readText(args[0], command.InOrStdin())
			if err != nil {
				return err
			}
			explanation, allowed, err := offline.Review(command.Context(), body)
			if err != nil {
				return err
			}
			if _, err = command.OutOrStdout().Write(explanation); err == nil && !allowed {
				return errDenied
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&given.config, "config", "", "a config file, in place of the defaults")
	flags.StringArrayVar(&given.policies, "policy", nil, "a Rego module to try; may be repeated")
	flags.StringArrayVar(&given.objects, "objects", nil, "a file of what the guard would find in the cluster, such as the owner or a scale's parent; may be repeated")
	flags.BoolVar(&given.permitted, "permitted", false, "take the user to have the verbs use and configure")
	flags.StringVar(&given.at, "at", "", "judge as at this time, in place of now; UTC unless it has an offset")
	return command
}

func (f reviewFlags) offline() (offline *webhook.Offline, err error) {
	offline = &webhook.Offline{Config: config.Default(), Permitted: f.permitted, Now: time.Now()}
	if f.at != "" {
		at, err := timetext.ParseTime(f.at)
		if err != nil {
			return nil, fmt.Errorf("--at: %w", err)
		}
		offline.Now = at.Time
	}
	if f.config != "" {
		if offline.Config, err = config.Load(f.config); err != nil {
			return nil, err
		}
	}
	if offline.Config.Policies == nil {
		offline.Config.Policies = map[string]string{}
	}
	for _, path := range f.policies {
		source, err := readText(path, nil)
		if err != nil {
			return nil, err
		}
		offline.Config.Policies[path] = string(source)
	}
	for _, path := range f.objects {
		manifests, err := readText(path, nil)
		if err != nil {
			return nil, err
		}
		if err := offline.AddObjects(bytes.NewReader(manifests)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return offline, nil
}

// readText reads a file, or input for "-". It undoes the byte-order mark and UTF-16 that Windows shells add.
func readText(path string, input io.Reader) (content []byte, err error) {
	if path == "-" && input != nil {
		content, err = io.ReadAll(input)
	} else {
		content, err = os.ReadFile(path)
	}
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	return content, err
}
