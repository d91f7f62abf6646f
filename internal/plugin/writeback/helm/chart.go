// Package helm reads, fetches and renders charts. Fetching and rendering are done by the user's own helm.
package helm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// largestChart is Helm's own limit on an unpacked chart.
const largestChart = 100 << 20

var errTooLarge = fmt.Errorf("the chart is larger than %d MiB", largestChart>>20)

// Chart is a chart's files, by slash-separated path. Subcharts are unpacked, below charts/.
type Chart map[string][]byte

// Read loads the chart in a folder.
func Read(files fs.FS, dir string) (Chart, error) {
	chart, room := Chart{}, int64(largestChart)
	return chart, chart.readFolder(files, dir, "", &room)
}

func (c Chart) readFolder(files fs.FS, dir, prefix string, room *int64) error {
	const deepest = 32 // Links can form a circle.
	entries, err := fs.ReadDir(files, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(files, name)
		switch {
		case entry.Name() == ".git":
		case err != nil:
			return err
		case info.IsDir() && strings.Count(prefix, "/") > deepest:
			return fmt.Errorf("%s is more than %d folders deep", name, deepest)
		case info.IsDir():
			err = c.readFolder(files, name, prefix+entry.Name()+"/", room)
		case info.Mode().IsRegular():
			var file fs.File
			if file, err = files.Open(name); err == nil {
				err = errors.Join(c.add(prefix+entry.Name(), file, room), file.Close())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Chart) add(name string, file io.Reader, room *int64) error {
	content, err := io.ReadAll(io.LimitReader(file, *room+1))
	if *room -= int64(len(content)); err != nil || *room < 0 {
		return cmp.Or(err, errTooLarge)
	}
	if stem, isArchive := strings.CutSuffix(name, ".tgz"); isArchive && path.Base(path.Dir(name)) == "charts" {
		return c.unpack(content, stem+"/", room)
	}
	c[name] = content
	return nil
}

// unpack adds an archive's files, without the folder that they are all in.
func (c Chart) unpack(archive []byte, prefix string, room *int64) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return fmt.Errorf("a chart's archive is broken: %w", err)
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("a chart's archive is broken: %w", err)
		}
		if _, name, _ := strings.Cut(header.Name, "/"); header.Typeflag == tar.TypeReg && fs.ValidPath(name) {
			if err := c.add(prefix+name, files, room); err != nil {
				return err
			}
		}
	}
}

// Dependency is a subchart, as Chart.yaml asks for it.
type Dependency struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Repository string `json:"repository"`
	Alias      string `json:"alias"`
}

type metadata struct {
	Name         string       `json:"name"`
	Type         string       `json:"type"`
	Dependencies []Dependency `json:"dependencies"`
}

// metadata is empty for a file that is missing or broken. Helm names the fault when it renders.
func (c Chart) metadata(file string) metadata {
	var read metadata
	_ = yaml.Unmarshal(c[file], &read)
	return read
}

func (c Chart) dependencies() []Dependency {
	return append(c.metadata("Chart.yaml").Dependencies, c.metadata("requirements.yaml").Dependencies...)
}

// bundled are the charts directly below charts/, by their own names.
func (c Chart) bundled() map[string]Chart {
	byFolder := map[string]Chart{}
	for name, content := range c {
		if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "charts" {
			if byFolder[parts[1]] == nil {
				byFolder[parts[1]] = Chart{}
			}
			byFolder[parts[1]][parts[2]] = content
		}
	}
	byName := map[string]Chart{}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		if name := byFolder[folder].metadata("Chart.yaml").Name; name != "" {
			byName[name] = byFolder[folder]
		}
	}
	return byName
}

// Subcharts are by the key that their values are under.
func (c Chart) Subcharts() map[string]Chart {
	bundled := c.bundled()
	byKey := map[string]Chart{}
	unnamed := maps.Clone(bundled)
	for _, dependency := range c.dependencies() {
		if subchart := bundled[dependency.Name]; subchart != nil {
			byKey[cmp.Or(dependency.Alias, dependency.Name)] = subchart
			delete(unnamed, dependency.Name)
		}
	}
	maps.Copy(byKey, unnamed)
	return byKey
}

// Missing lists the dependencies that are not bundled, each at its locked version if it has one.
func (c Chart) Missing() []Dependency {
	bundled := c.bundled()
	locked := slices.Concat(c.metadata("Chart.lock").Dependencies, c.metadata("requirements.lock").Dependencies)
	var missing []Dependency
	for _, dependency := range c.dependencies() {
		isSame := func(other Dependency) bool { return other.Name == dependency.Name }
		if i := slices.IndexFunc(locked, isSame); i >= 0 {
			dependency.Version = locked[i].Version
		}
		if bundled[dependency.Name] == nil && !slices.ContainsFunc(missing, isSame) {
			missing = append(missing, dependency)
		}
	}
	return missing
}

// Bundle adds a subchart.
func (c Chart) Bundle(name string, subchart Chart) {
	for file, content := range subchart {
		c[path.Join("charts", name, file)] = content
	}
}

// Defaults are the values of the chart and of its subcharts. A library's templates read the values of the chart that
// calls them, so its defaults count as that chart's.
func (c Chart) Defaults() (map[string]any, error) {
	values := map[string]any{}
	for key, subchart := range c.Subcharts() {
		defaults, err := subchart.Defaults()
		if err != nil {
			return nil, fmt.Errorf("the subchart %s: %w", key, err)
		}
		if subchart.metadata("Chart.yaml").Type == "library" {
			values = Merge(defaults, values)
		} else {
			values[key] = defaults
		}
	}
	own, err := ParseValues(c["values.yaml"])
	if err != nil {
		return nil, fmt.Errorf("cannot read the chart's values.yaml: %w", err)
	}
	return Merge(values, own), nil
}

// ParseValues reads a values file, whose documents Helm merges.
func ParseValues(content []byte) (map[string]any, error) {
	file, err := yamledit.Parse(content)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for _, document := range file.Documents() {
		members, isMap := document.(map[string]any)
		if !isMap && document != nil {
			return nil, errors.New("it does not hold keys and values")
		}
		values = Merge(values, members)
	}
	return values, nil
}

// Digest is the same for charts with the same files.
func (c Chart) Digest() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(sum, "%q %d ", name, len(c[name]))
		sum.Write(c[name])
	}
	return string(sum.Sum(nil))
}
