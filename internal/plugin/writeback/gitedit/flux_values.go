package gitedit

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// fluxRelease is a HelmRelease.
type fluxRelease struct {
	*app
	source v1alpha1.Source
}

func helmReleaseParts(_ context.Context, a *app, sources []v1alpha1.Source) (parts []part, err error) {
	for _, source := range sources {
		h := &fluxRelease{a, source}
		parts = append(parts, &release{
			Draft: a.Draft, title: "the chart " + strings.TrimPrefix(source.Chart, "./"), load: h.load, reads: h.addReads,
			addPostRenderer: func(ctx context.Context, entry map[string]any) error {
				manifest, _ := a.manifest(ctx) // It has just been rendered.
				return a.setInManifest(ctx, yamledit.Location{"spec", "postRenderers"}, append(slices.Clone(listAt(manifest, "spec", "postRenderers")), entry))
			},
		})
	}
	return parts, nil
}

func (h *fluxRelease) addReads(ctx context.Context, to places) {
	if IsPackagedChart(h.source) {
		return
	}
	if c, dir, err := h.chartFolder(ctx, h.nearby); err == nil && c != nil {
		c.addChart(dir, to)
		for _, name := range cmp.Or(h.source.Helm, &v1alpha1.HelmSource{}).ValueFiles {
			to[place{c, path.Join(".", name)}] = true
		}
	}
}

func (h *fluxRelease) chartFolder(ctx context.Context, open func(context.Context, v1alpha1.Source) (*checkout, error)) (c *checkout, dir string, err error) {
	// A HelmRelease on a branch may take its chart from a tag of the same repository.
	if h.isOwn && h.parent != nil && slices.ContainsFunc(h.parent.recorded, func(other v1alpha1.Source) bool {
		return other.URL == h.source.URL && other.Revision != h.source.Revision
	}) {
		c, err = h.copyOf(ctx, h.source, nil)
	} else {
		c, err = open(ctx, h.source)
	}
	if c == nil {
		return nil, "", err
	}
	dir, err = h.folderIn(c, h.source)
	return c, dir, err
}

// load lists the values in Flux's order: valuesFrom, and then values.
func (h *fluxRelease) load(ctx context.Context) (*helmApp, error) {
	manifest, err := h.manifest(ctx)
	if err != nil {
		return nil, err
	} else if manifest == nil {
		return nil, fmt.Errorf("its values are in %s, which you may not read, and %w", h.ref, cmp.Or(h.whyNoParent, errNotInGit))
	}
	source, spec := h.source, asMap(manifest["spec"])
	if source.Helm == nil {
		source.Helm = fluxSources(ctx, h.app, manifest)[0].Helm
	}
	loaded := h.newHelmApp(source.Helm.ReleaseName, source.Helm.Namespace)
	// A merge upgrades the release.
	loaded.settings.IsUpgrade, loaded.settings.SkipSchema = true, valueAt(spec, "upgrade", "disableSchemaValidation") == true
	loaded.postRenderers = listAt(spec, "postRenderers")
	loaded.finish = func(document map[string]any) map[string]any { return withCommonMetadata(document, spec) }
	if loaded.chart, err = h.chart(ctx, source); err != nil {
		return nil, err
	}

	at := yamledit.Location{"spec", "values"}
	inline := &layer{name: h.partName(at), values: asMap(spec["values"]), fixed: h.whyManifestIsFixed()}
	inline.isLastResort, inline.write = len(inline.values) == 0 || !h.isDeployed(), func(after any) error { return h.setInManifest(ctx, at, after) }
	var aboveInline layers
	for _, reference := range listAt(spec, "valuesFrom") {
		switch l, err := h.valuesFrom(ctx, reference); {
		case err != nil:
			return nil, err
		case l == nil:
		case setsInlineValue(textAt(reference, "targetPath"), inline.values, loaded.layers.merged()):
			aboveInline = append(aboveInline, l)
		default:
			loaded.layers = append(loaded.layers, l)
		}
	}
	loaded.layers = slices.Concat(loaded.layers, layers{inline}, aboveInline, h.hiddenLayer(source, layers{inline}))
	return loaded, nil
}

// setsInlineValue reports whether a targetPath wins over the inline values. Flux merges those in last, but a path
// that leads through a map or a list that only they have writes into them.
func setsInlineValue(target string, inline, earlier map[string]any) bool {
	at, _ := helm.ParseKey(target) // Most references have none.
	for depth := 1; depth < len(at); depth++ {
		if holder := valueAt(inline, at[:depth]...); listAt(holder) != nil || asMap(holder) != nil && asMap(valueAt(earlier, at[:depth]...)) == nil {
			return true
		}
	}
	return false
}

// chart does as source-controller does with valuesFiles: together, they take the place of values.yaml.
func (h *fluxRelease) chart(ctx context.Context, source v1alpha1.Source) (chart helm.Chart, err error) {
	read := func(name string) []byte { return chart[path.Clean(name)] }
	if IsPackagedChart(source) {
		chart, err = h.deployedChart(ctx, source)
	} else {
		c, dir, fault := h.chartFolder(ctx, h.readable)
		if err = fault; err == nil {
			chart, err = h.chartIn(ctx, c, dir)
		}
		read = func(name string) []byte {
			content, _ := c.read(path.Join(".", name)) // Flux would not have deployed the app, unless it ignores missing files.
			return content
		}
	}
	if err != nil || len(source.Helm.ValueFiles) == 0 {
		return chart, err
	}
	var defaults map[string]any
	for _, name := range source.Helm.ValueFiles {
		values, err := helm.ParseValues(read(name))
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", name, err)
		}
		defaults = helm.Merge(defaults, values)
	}
	chart["values.yaml"] = yamledit.Marshal(defaults)
	return chart, nil
}

// valuesFrom reads one reference. It returns nil for an optional one that is not there.
func (h *fluxRelease) valuesFrom(ctx context.Context, reference any) (l *layer, err error) {
	object := v1alpha1.ObjectRef{Version: "v1", Kind: textAt(reference, "kind"), Namespace: h.ref.Namespace, Name: textAt(reference, "name")}
	key, target := cmp.Or(textAt(reference, "valuesKey"), "values.yaml"), textAt(reference, "targetPath")
	data := h.dataInGit(ctx, object, key)
	if data.write == nil {
		live, err := h.get(ctx, object)
		if apierrors.IsNotFound(err) && valueAt(reference, "optional") == true {
			return nil, nil
		} else if err != nil {
			l = &layer{name: object.String(), isUnknown: true, fixed: fmt.Errorf("%w, and it cannot be read from the cluster", data.fixed)}
			if target != "" {
				l.hiddenKeys = []string{target}
			}
			return l, nil
		}
		if data.text = textAt(live, "data", key); object.Kind == "Secret" {
			decoded, _ := base64.StdEncoding.DecodeString(data.text) // The API server has checked it.
			data.text = string(decoded)
		}
	}
	if target == "" {
		l, err = textLayer(data.name, data.text, data.write)
	} else {
		l, err = targetPathLayer(data, target, valueAt(reference, "literal") == true)
	}
	if err != nil && object.Kind == "Secret" {
		return nil, fmt.Errorf("%s does not hold Helm values under %s", object, key)
	} else if err != nil {
		return nil, err
	}
	l.fixed, l.isSecret = data.fixed, object.Kind == "Secret"
	return l, nil
}

func targetPathLayer(data configData, target string, isLiteral bool) (*layer, error) {
	// Flux takes a value in quotes as text.
	text, isQuoted := data.text, len(data.text) > 1 && strings.ContainsAny(data.text[:1], `'"`) && strings.HasSuffix(data.text, data.text[:1])
	if isLiteral {
		text = helm.Parameter(text)
	} else if isQuoted {
		text = text[1 : len(text)-1]
	}
	return parameterLayer(data.name, target, text, isQuoted || isLiteral, func(text *string, asString bool) error {
		switch {
		case text == nil:
			return errors.New("a value with a targetPath cannot be removed")
		case isLiteral:
			return data.write(fmt.Sprint(helm.ParseParameter(*text, true)))
		case strings.Contains(*text, ",") && !strings.HasPrefix(*text, "{"):
			return errors.New("Flux would split the new value at its comma") //nolint:staticcheck // Flux is a name.
		case asString:
			return data.write(`"` + *text + `"`)
		default:
			return data.write(*text)
		}
	})
}

// configData is one key of a ConfigMap.
type configData struct {
	name, text string
	// write is nil if Git does not have the key. fixed says why it must not be called.
	write func(text string) error
	fixed error
}

func (h *fluxRelease) dataInGit(ctx context.Context, object v1alpha1.ObjectRef, key string) configData {
	data := configData{name: fmt.Sprintf("%s of %s %s", key, object.Kind, object.Name), fixed: fmt.Errorf("%s was not found in Git", object)}
	if object.Kind == "Secret" {
		data.fixed = errors.New("a Secret is never written")
		return data
	}
	deployer := h.deployerOf(ctx, object)
	if deployer == nil {
		return data
	}
	current := func() built {
		_, document, _ := deployer.partWith(ctx, object) // It has just been found.
		return built{id: identify(document), document: document}
	}
	data.text, data.fixed = textAt(current().document, "data", key), nil
	data.write = func(text string) error {
		if err := h.share(&SharedError{Place: object.String(), Unproved: h.otherReaders(ctx, object, key, deployer)}); err != nil {
			return err
		}
		return deployer.rewrite(ctx, current(), helm.With(asMap(current().document), yamledit.Location{"data", key}, text))
	}
	return data
}

// deployerOf is the app that deploys a ConfigMap of values, or nil: the HelmRelease's parent, or the only other one that has it.
func (h *fluxRelease) deployerOf(ctx context.Context, object v1alpha1.ObjectRef) *app {
	if h.parent.has(ctx, object) {
		return h.parent
	} else if !h.isOwn {
		return nil
	}
	var deployers, files []*app
	for _, c := range h.writable() {
		for _, name := range c.filesWith(object.Name, "onfigMap") {
			if file := h.fileStandIn(c, name); file.has(ctx, object) {
				files = append(files, file)
			}
			for _, other := range h.fleet(ctx, "") {
				if !other.isFromCluster && other != h.app && !slices.Contains(deployers, other) && other.reads(ctx)[place{c, name}] && other.has(ctx, object) {
					deployers = append(deployers, other)
				}
			}
		}
	}
	if inCluster := slice.Where(deployers, func(other *app) bool { return other.root() == h.root() }); len(inCluster) > 0 {
		deployers = inCluster
	} else if len(deployers) == 0 {
		deployers = files
	}
	if len(deployers) != 1 {
		return nil
	}
	return deployers[0]
}

func (a *app) root() *app {
	if a.parent == nil {
		return a
	}
	return a.parent.root()
}

// otherReaders are the other HelmReleases that take values from a key of a ConfigMap.
func (h *fluxRelease) otherReaders(ctx context.Context, object v1alpha1.ObjectRef, key string, deployer *app) (names []string) {
	releases, _ := h.list(ctx, v1alpha1.ObjectRef{Group: flux.HelmRelease.Group, Kind: flux.HelmRelease.Kind, Namespace: h.ref.Namespace}, nil) // Git may show them.
	releases = slices.Clone(releases)
	for _, a := range []*app{deployer, cmp.Or(h.parent, deployer)} {
		all, _ := a.render(ctx) // It has just been rendered.
		for _, b := range all {
			releases = append(releases, asMap(b.document))
		}
	}
	for _, other := range releases {
		if id := identify(other); id.name != h.ref.Name && sameNamespace(id.namespace, h.ref.Namespace) && slices.ContainsFunc(listAt(other, "spec", "valuesFrom"), func(reference any) bool {
			return textAt(reference, "kind") == object.Kind && textAt(reference, "name") == object.Name && cmp.Or(textAt(reference, "valuesKey"), "values.yaml") == key
		}) {
			names = append(names, id.Kind+" "+id.name)
		}
	}
	return slice.SortedSet(names)
}
