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

	if !IsPackagedChart(source) && valueAt(spec, "chart") != nil && valueAt(spec, "chart", "spec", "reconcileStrategy") != "Revision" {
		loaded.caveat = "This was proved with the chart as Git has it. Flux deploys a change to the chart's own files only with a new version in Chart.yaml."
	}
	at := yamledit.Location{"spec", "values"}
	inline := &layer{name: h.partName(at), values: asMap(spec["values"]), fixed: h.whyManifestIsFixed()}
	inline.isLastResort, inline.write = len(inline.values) == 0 || !h.isDeployed(), func(after any) error { return h.setInManifest(ctx, at, after) }
	var (
		aboveInline layers
		// Flux merges the inline values in before each targetPath too.
		mergedEarly map[string]any
	)
	for _, reference := range listAt(spec, "valuesFrom") {
		target := textAt(reference, "targetPath")
		switch l, err := h.valuesFrom(ctx, reference); {
		case err != nil:
			return nil, err
		case l == nil:
			continue
		case setsInlineValue(target, inline.values, helm.Merge(loaded.layers.merged(), mergedEarly)):
			aboveInline = append(aboveInline, l)
		default:
			loaded.layers = append(loaded.layers, l)
		}
		if target != "" {
			mergedEarly = inline.values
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
	data, isFilledIn := h.dataInGit(ctx, object, key), false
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
		isFilledIn = textAt(live, "metadata", "labels", flux.Kustomization.Group+"/name") != ""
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
	l.fixed, l.isSecret, l.mayHoldSecrets = data.fixed, object.Kind == "Secret", isFilledIn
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
