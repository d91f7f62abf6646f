package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// ErrMissing is returned when the user has no helm.
var ErrMissing = errors.New("helm is not on your PATH, and it takes helm to find and check a chart's values; see https://helm.sh/docs/intro/install")

const longestRun = 2 * time.Minute

// run calls helm with no shell. Callers put other people's text only after "=" or "--".
func run(ctx context.Context, dir string, input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, longestRun, fmt.Errorf("helm did not finish within %s", longestRun))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "helm", args...) //nolint:gosec // See above.
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, bytes.NewReader(input), &stdout, &stderr
	switch err := cmd.Run(); {
	case err == nil:
		return stdout.Bytes(), nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, ErrMissing
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case stderr.Len() == 0:
		return nil, fmt.Errorf("helm: %w", err)
	}
	said := stderr.String()
	if _, failure, found := strings.Cut(said, "Error: "); found {
		said = failure
	}
	said, _, _ = strings.Cut(said, "Use --debug flag")
	return nil, errors.New(plain.Shorten(credential.Redact(strings.Join(strings.Fields(said), " ")), 600))
}

var (
	chartName     = regexp.MustCompile(`^\w[\w./-]*$`)
	repositoryURL = regexp.MustCompile(`^[a-z][a-z0-9+]*://\w\S*$`)
)

// Pull fetches a chart. The repository is a URL, or @NAME for one that the user has added. With no
// name, it is an oci:// URL of the chart itself.
func Pull(ctx context.Context, repository, name, version string) (Chart, error) {
	alias, isAlias := strings.CutPrefix(strings.Replace(repository, "alias:", "@", 1), "@")
	switch {
	case name != "" && (!chartName.MatchString(name) || strings.Contains(name, "..")):
		return nil, fmt.Errorf("%q is not the name of a chart", name)
	case isAlias && chartName.MatchString(alias):
		return pull(ctx, version, alias+"/"+name)
	case !repositoryURL.MatchString(repository):
		return nil, fmt.Errorf("%q is not the URL of a chart repository", credential.Redact(repository))
	case strings.HasPrefix(repository, "oci://"):
		reference := strings.TrimSuffix(strings.TrimSuffix(repository, "/")+"/"+name, "/")
		if strings.HasPrefix(version, "sha256:") {
			reference, version = reference+"@"+version, ""
		}
		chart, err := pull(ctx, version, reference)
		if err != nil && isLoopback(repository) {
			return pull(ctx, version, reference, "--plain-http")
		}
		return chart, err
	}
	chart, err := pull(ctx, version, name, "--repo="+repository)
	if err != nil {
		// Helm uses a repository's credentials only when it is called by the name that it was added under.
		if added := addedAs(ctx, repository); added != "" {
			return pull(ctx, version, added+"/"+name)
		}
	}
	return chart, err
}

func isLoopback(repository string) bool {
	parsed, err := url.Parse(repository)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

func addedAs(ctx context.Context, repository string) string {
	var added []struct{ Name, URL string }
	if listed, err := run(ctx, "", nil, "repo", "list", "--output=json"); err == nil && json.Unmarshal(listed, &added) == nil {
		for _, entry := range added {
			if strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(repository, "/") {
				return entry.Name
			}
		}
	}
	return ""
}

func pull(ctx context.Context, version, reference string, options ...string) (Chart, error) {
	dir, err := os.MkdirTemp("", "gitonly-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	args := append(append([]string{"pull", "--version=" + version}, options...), "--", reference)
	if _, err := run(ctx, dir, nil, args...); err != nil {
		return nil, err
	}
	archives, err := os.ReadDir(dir)
	if err != nil || len(archives) != 1 {
		return nil, errors.Join(fmt.Errorf("helm pull left %d files, not one", len(archives)), err)
	}
	archive, err := os.ReadFile(filepath.Join(dir, archives[0].Name()))
	if err != nil {
		return nil, err
	}
	chart, room := Chart{}, int64(largestChart)
	err = chart.unpack(archive, "", &room)
	delete(chart, ".helmignore") // It has had its say, and Helm would apply it to the unpacked subcharts too.
	return chart, err
}
