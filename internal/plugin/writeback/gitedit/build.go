package gitedit

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// built is one object that an overlay yields.
type built struct {
	id       identity
	document any
	// file declares it, unless generator (a kustomization) makes it.
	file, generator string
}

// build runs Kustomize on the checkout, pending changes included.
func (c *checkout) build(dir string) ([]built, error) {
	files := &buildFiles{FileSystem: filesys.MakeFsOnDisk(), checkout: c, entry: c.kustomizationIn(dir)}
	resources, err := kustomize(files, c.absolute(dir))
	if files.refusal != nil {
		return nil, files.refusal
	}
	if err != nil {
		return nil, fmt.Errorf("the kustomization in %s does not build: %s", dir, strings.ReplaceAll(err.Error(), c.top+string(filepath.Separator), ""))
	}
	var all []built
	for _, resource := range resources.Resources() {
		var b built
		if origin, err := resource.GetOrigin(); err == nil && origin != nil && strings.HasSuffix(origin.ConfiguredBy.Kind, "Generator") {
			b.generator = path.Join(dir, filepath.ToSlash(origin.ConfiguredIn))
		} else if origin != nil && origin.Path != "" {
			b.file = path.Join(dir, filepath.ToSlash(origin.Path))
		}
		if err := resource.SetOrigin(nil); err != nil {
			return nil, err
		}
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		decoder := json.NewDecoder(strings.NewReader(string(encoded)))
		decoder.UseNumber()
		if err := decoder.Decode(&b.document); err != nil {
			return nil, err
		}
		b.document = yamledit.Normalize(b.document)
		b.id = identify(b.document)
		all = append(all, b)
	}
	return all, nil
}

// Kustomize keeps its schema in a global, and prints its deprecation notices straight to os.Stderr.
var kustomizeGlobals sync.Mutex

func kustomize(files filesys.FileSystem, dir string) (resmap.ResMap, error) {
	kustomizeGlobals.Lock()
	defer kustomizeGlobals.Unlock()
	if silence, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		stderr := os.Stderr
		os.Stderr = silence
		defer func() { os.Stderr, _ = stderr, silence.Close() }()
	}
	// The default options run no plugins and no Helm. Like Flux, allow files from anywhere in the checkout.
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	return krusty.MakeKustomizer(options).Run(files, dir)
}

// buildFiles is the checkout as Kustomize sees it. Kustomize has no switch against fetching, so it
// is never handed a file that names something remote.
type buildFiles struct {
	filesys.FileSystem
	checkout *checkout
	entry    string
	// refusal is kept here because Kustomize replaces some read errors with its own.
	refusal error
}

func (b *buildFiles) relative(absolute string) string {
	name, err := filepath.Rel(b.checkout.top, absolute)
	if err != nil {
		return absolute
	}
	return filepath.ToSlash(name)
}

func (b *buildFiles) ReadFile(absolute string) ([]byte, error) {
	name := b.relative(absolute)
	if !filepath.IsLocal(name) {
		b.refusal = fmt.Errorf("%s needs %s, which is outside the checkout", b.entry, name)
		return nil, b.refusal
	}
	content, err := b.checkout.read(name)
	if err != nil {
		return nil, err
	}
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
	file, err := yamledit.Parse(content)
	if err != nil {
		if isKustomization || strings.Contains(strings.ReplaceAll(string(content), "\x00", ""), konfig.BuiltinPluginApiVersion) && isManifest(name) {
			b.refusal = fmt.Errorf("cannot read %s: %w", name, err)
			return nil, b.refusal
		}
		return content, nil // a generator's input, perhaps
	}
	for _, at := range objectsIn(file) {
		document, _ := at.In(file.Documents())
		if isKustomization || textAt(document, "apiVersion") == konfig.BuiltinPluginApiVersion {
			if err := offline(name, document); err != nil {
				b.refusal = err
				return nil, err
			}
		}
	}
	if name == b.entry && len(file.Documents()) > 0 {
		withOrigins := yamledit.Op{At: yamledit.Location{"buildMetadata"}, Value: []any{types.OriginAnnotations}}
		return json.Marshal(withOrigins.AppliedTo(file.Documents()[0]))
	}
	return content, nil
}

// remote matches whatever Kustomize would download or clone, also behind a generator's "KEY=".
var remote = regexp.MustCompile(`(?i)^([^=]*=)?(git::|[a-z][a-z0-9+.-]*:/|[a-z][a-z0-9-]*@|github\.com[/:])`)

func offline(name string, config any) error {
	if valueAt(config, "helmCharts") != nil || valueAt(config, "helmChartInflationGenerator") != nil {
		return fmt.Errorf("%s renders a Helm chart, so a change to it cannot be checked here; edit it by hand", name)
	}
	for _, reference := range references(config) {
		if remote.MatchString(reference) {
			return fmt.Errorf("%s needs %s, which is not fetched, so a change cannot be checked; edit it by hand", name, show(reference))
		}
	}
	return nil
}

// references lists the files and folders that a kustomization, or the config of a built-in plugin, names.
func references(config any) []string {
	var found []string
	var visit func(key string, value any)
	visit = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				visit(strings.ToLower(key), member) // Kustomize reads keys in any case.
			}
		case []any:
			for _, item := range value {
				visit(key, item)
			}
		case string:
			if !slices.Contains(referenceKeys, key) {
				return
			}
			found = append(found, value)
			// In place of a file's name there may be its content.
			if inline, err := yamledit.Parse([]byte(value)); err == nil && key != "patchesstrategicmerge" {
				visit("", inline.Documents())
			}
		}
	}
	visit("", config)
	return found
}

var referenceKeys = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesstrategicmerge", "path", "paths", "files", "envs", "env", "targetfilepath",
}
