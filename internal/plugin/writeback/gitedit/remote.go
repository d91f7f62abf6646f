package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/text/credential"
)

// remote matches whatever Kustomize would download or clone, also behind a generator's "KEY=".
var remote = regexp.MustCompile(`(?i)^([^=?]*=)?(git::|[a-z][a-z0-9+.-]*:/|[a-z][a-z0-9-]*@|github\.com[/:])`)

func checkLocal(name string, config any) error {
	for _, reference := range references(config) {
		if remote.MatchString(reference) {
			return fmt.Errorf("%s needs %s, which is not fetched, so a change cannot be checked; edit it by hand", name, show(reference))
		}
	}
	return nil
}

// withoutFetching puts local files in the place of a kustomization's remote bases and charts.
func (b *buildFiles) withoutFetching(ctx context.Context, c *checkout, name string, kustomization map[string]any) (map[string]any, error) {
	dir, local := path.Dir(name), helm.Merge(kustomization, nil)
	for key := range local {
		if !slices.Contains([]string{"resources", "bases", "components"}, strings.ToLower(key)) {
			continue
		}
		items := slices.Clone(listAt(local, key))
		for i, item := range items {
			if reference := textAt(item); remote.MatchString(reference) {
				var err error
				if items[i], err = b.fetched(ctx, c.absolute(dir), reference); err != nil {
					return nil, fmt.Errorf("%s needs %s: %w", name, show(reference), err)
				}
			}
		}
		local[key] = items
	}
	for i := range listAt(local, "helmCharts") {
		rendered, err := b.draft.inflated(ctx, c, name, i)
		if err != nil {
			return nil, err
		}
		b.made[c.absolute(inflatedFile(dir, i))] = rendered
		local["resources"] = append(slices.Clone(listAt(local, "resources")), path.Base(inflatedFile(dir, i)))
	}
	if delete(local, "helmCharts"); local["helmChartInflationGenerator"] != nil {
		return nil, fmt.Errorf("%s has helmChartInflationGenerator, which is not rendered here; helmCharts replaces it", name)
	}
	return local, checkLocal(name, local)
}

// fetched is the way from a folder to a copy of a remote file or base.
func (b *buildFiles) fetched(ctx context.Context, dir, reference string) (string, error) {
	source, isRepository := remoteRepository(reference)
	if !isRepository {
		name := fmt.Sprintf(".gitonly-download-%d.yaml", len(b.made))
		content, err := b.draft.downloads.get(reference, func() ([]byte, error) {
			b.draft.options.Progress("Fetching " + credential.Redact(reference))
			return download(ctx, reference)
		})
		b.made[filepath.Join(dir, name)] = content
		return name, err
	}
	c := b.draft.followed(source)
	if c == nil {
		var err error
		if c, err = b.draft.copyOf(ctx, source, nil); err != nil {
			return "", err
		}
	}
	return filepath.Rel(dir, c.absolute(source.Path))
}

// repositoryEnd finds where a repository's URL ends and its folder starts, where no // says so.
var repositoryEnd = regexp.MustCompile(`^(.*?\.git|.*?/_git/[^/]+|(?:[a-z+]+://[^/]+/|[^/:]+[:/])[^/]+/[^/]+)(?:/(.*))?$`)

// remoteRepository reads a remote base as Kustomize does. It reports false for a local path, and for the URL of a file.
func remoteRepository(reference string) (source v1alpha1.Source, isRepository bool) {
	address, query, _ := strings.Cut(strings.TrimPrefix(reference, "git::"), "?")
	options, _ := url.ParseQuery(query) // What cannot be read names no revision.
	source.Revision = cmp.Or(options.Get("ref"), options.Get("version"), "HEAD")
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, rest = "", address
	}
	repository, folder, isSplit := strings.Cut(strings.TrimPrefix(rest, "/"), "//")
	switch parts := repositoryEnd.FindStringSubmatch(address); {
	case !remote.MatchString(reference):
		return source, false
	case isSplit:
		source.URL, source.Path = address[:len(address)-len(folder)-2], folder
	case parts == nil || strings.HasPrefix(scheme, "http") && isManifest(repository) && !strings.Contains(address, ".git/"):
		return source, false
	default:
		source.URL, source.Path = parts[1], parts[2]
	}
	if rest, isShort := strings.CutPrefix(strings.ToLower(source.URL), "github.com"); isShort {
		source.URL = "https://github.com/" + source.URL[len(source.URL)-len(rest)+1:]
	}
	source.Path = path.Join(".", source.Path)
	return source, filepath.IsLocal(source.Path)
}

func download(ctx context.Context, address string) ([]byte, error) {
	const largest, patience = 32 << 20, time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, errors.New("that is not a URL")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.New(credential.Redact(err.Error()))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New("the server answered " + response.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, largest))
}
