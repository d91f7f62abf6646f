package gitedit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// build runs Kustomize on a folder of a checkout, pending changes included. entry takes the place of the folder's kustomization.
func (d *Draft) build(ctx context.Context, c *checkout, dir string, entry map[string]any) ([]built, error) {
	key, read := plain.JSON([]any{c.top, dir, entry, d.unknowns.Learned()}), places{}
	d.reach(c, dir, entry, read)
	for _, in := range d.writable() {
		for _, name := range slices.Sorted(maps.Keys(in.pending)) {
			if read[place{in, name}] {
				key += fmt.Sprintf("%q %x", name, sha256.Sum256(in.pending[name]))
			}
		}
	}
	return d.builds.get(key, func() ([]built, error) {
		files := &buildFiles{FileSystem: filesys.MakeFsOnDisk(), draft: d, made: map[string][]byte{}}
		files.prepare = func(in *checkout, name string, kustomization map[string]any) (map[string]any, error) {
			return files.withoutFetching(ctx, in, name, kustomization)
		}
		files.entry, files.content = place{c, cmp.Or(c.kustomizationIn(dir), path.Join(dir, konfig.DefaultKustomizationFileName()))}, entry
		resources, err := kustomize(files, c.absolute(dir))
		if files.refusal != nil {
			return nil, files.refusal
		} else if err != nil {
			return nil, fmt.Errorf("the kustomization in %s does not build: %s", dir, strings.ReplaceAll(err.Error(), c.top+string(filepath.Separator), ""))
		}
		return builtFrom(resources, c, dir)
	})
}

func builtFrom(resources resmap.ResMap, c *checkout, dir string) (all []built, err error) {
	for _, resource := range resources.Resources() {
		b := built{in: c}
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
		b.document = yamledit.Normalize(handedit.Decode(string(encoded)))
		b.id, b.written = identify(b.document), b.document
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

// buildFiles is the checkouts as Kustomize sees them. Kustomize would fetch into the user's folder, and again
// for every build, so it is never handed a file that names something remote.
type buildFiles struct {
	filesys.FileSystem
	draft *Draft
	// entry is the first kustomization, and content what it says.
	entry   place
	content map[string]any
	prepare func(in *checkout, name string, kustomization map[string]any) (map[string]any, error)
	// made are the files that stand for downloads and charts, by absolute name.
	made map[string][]byte
	// refusal is kept here because Kustomize replaces some read errors with its own.
	refusal error
}

func (b *buildFiles) ReadFile(absolute string) ([]byte, error) {
	if content, isMade := b.made[absolute]; isMade {
		return content, nil
	}
	file, isInside := b.placeOf(absolute)
	if !isInside {
		return b.unlessRefused(nil, fmt.Errorf("%s needs %s, which is outside the checkout", b.entry.name, file.name))
	} else if file == b.entry {
		return b.prepared(file, helm.Merge(b.content, map[string]any{"buildMetadata": []any{types.OriginAnnotations}}))
	}
	content, err := file.in.read(file.name)
	if err != nil {
		return nil, err // Kustomize tries each name as a file first.
	} else if !isKustomization(file.name) {
		return b.unlessRefused(content, checkPlugins(file, content))
	}
	parsed, err := file.in.parse(file.name)
	if err != nil {
		return b.unlessRefused(nil, err)
	}
	return b.prepared(file, asMap(valueAt(parsed.Documents(), 0)))
}

func (b *buildFiles) prepared(file place, kustomization map[string]any) ([]byte, error) {
	kustomization, err := b.prepare(file.in, file.name, kustomization)
	return b.unlessRefused([]byte(plain.JSON(kustomization)), err)
}

func (b *buildFiles) unlessRefused(content []byte, refusal error) ([]byte, error) {
	b.refusal = cmp.Or(b.refusal, refusal)
	return content, refusal
}

func (b *buildFiles) placeOf(absolute string) (file place, isInside bool) {
	for _, c := range slices.Concat([]*checkout{b.entry.in}, slices.Collect(maps.Values(b.draft.checkouts)), []*checkout{b.entry.in}) {
		name, _ := filepath.Rel(c.top, absolute) // It is empty for another drive.
		if file = (place{c, filepath.ToSlash(name)}); filepath.IsLocal(name) {
			return file, true
		}
	}
	return file, false
}

// checkPlugins refuses the config of a built-in plugin that names something remote.
func checkPlugins(file place, content []byte) error {
	if !strings.Contains(strings.ReplaceAll(string(content), "\x00", ""), konfig.BuiltinPluginApiVersion) {
		return nil
	}
	parsed, err := file.in.parse(file.name)
	if err != nil && isManifest(file.name) {
		return err
	} else if err != nil {
		return nil //nolint:nilerr // It may be a generator's input.
	}
	for _, at := range objectsIn(parsed) {
		if document := valueAt(parsed.Documents(), at...); textAt(document, "apiVersion") == konfig.BuiltinPluginApiVersion {
			err = cmp.Or(err, checkLocal(file.name, document))
		}
	}
	return err
}
