package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
)

func (s *argoSource) release() *release {
	source := s.source()
	return &release{Draft: s.Draft, title: "the chart " + strings.TrimPrefix(source.Chart+source.Path, "./"), load: s.loadRelease, reads: s.addReleaseReads}
}

func (s *argoSource) addReleaseReads(ctx context.Context, to places) {
	if s.in != nil {
		s.in.addChart(s.dir, to)
	}
	for _, name := range s.overrideFiles() {
		to[place{s.in, name}] = true
	}
	settings, _ := s.settings(ctx) // Without them, nothing is rendered.
	listed := listAt(settings, "helm", "valueFiles")
	for _, parameter := range listAt(settings, "helm", "fileParameters") {
		listed = append(slices.Clip(listed), valueAt(parameter, "path"))
	}
	for _, name := range listed {
		source, pattern, err := s.resolveFile(ctx, textAt(name))
		if err != nil || IsPackagedChart(source) {
			continue
		}
		if c, _ := s.nearby(ctx, source); c != nil {
			for _, name := range c.filesNamed(pattern) {
				to[place{c, name}] = true
			}
		}
	}
}

// loadRelease lists an Application's values in Argo CD's order: valueFiles, then valuesObject or values, then parameters.
func (s *argoSource) loadRelease(ctx context.Context) (loaded *helmApp, err error) {
	settings, err := s.settings(ctx)
	if err != nil {
		return nil, err
	}
	manifest, _ := s.manifest(ctx) // It has just been read.
	source, options := s.source(), asMap(settings["helm"])
	if s.isSketch && source.Helm == nil {
		return nil, fmt.Errorf("it comes from a chart, but its record does not say with which values, and %s can be read neither from the cluster nor from Git", s.ref)
	}
	loaded = s.newHelmApp(cmp.Or(textAt(options, "releaseName"), textAt(manifest, "metadata", "name")),
		cmp.Or(textAt(options, "namespace"), textAt(manifest, "spec", "destination", "namespace"), cmp.Or(source.Helm, &v1alpha1.HelmSource{}).Namespace))
	loaded.takeCapabilities(options)
	loaded.settings.SkipSchema, loaded.settings.IncludeCRDs = options["skipSchemaValidation"] == true, options["skipCrds"] != true && s.isExact
	if loaded.chart, err = s.chart(ctx); err != nil {
		return nil, err
	}
	files, err := s.valueFiles(ctx, options, loaded.chart)
	if err != nil {
		return nil, err
	}
	inline, err := s.inlineValues(ctx, manifest, options)
	if err != nil {
		return nil, err
	}
	parameters, err := s.parameters(ctx, manifest, options)
	if err != nil {
		return nil, err
	}
	hidden := s.hiddenLayer(source, append(layers{inline}, parameters...))
	loaded.layers = slices.Concat(files, layers{inline}, parameters, hidden)

	// The chart's own values.yaml is the place for an app that has no other, as an umbrella chart's has.
	if defaults := path.Join(s.dir, "values.yaml"); s.in != nil && len(files)+len(inline.values)+len(hidden)+len(parameters) == 0 && s.in.exists(defaults) {
		l, err := fileLayer(s.in, defaults)
		if err != nil {
			return nil, err
		}
		l.isDefaults, loaded.templates = true, place{s.in, path.Join(s.dir, "templates")}
		loaded.layers = slices.Insert(loaded.layers, 0, l)
	}
	return loaded, nil
}

func (s *argoSource) chart(ctx context.Context) (helm.Chart, error) {
	source := s.source()
	if IsPackagedChart(source) {
		return s.deployedChart(ctx, source)
	}
	c, err := s.readable(ctx, source)
	if err != nil {
		return nil, err
	}
	dir, err := s.folderIn(c, source)
	if err != nil {
		return nil, err
	}
	return s.chartIn(ctx, c, dir)
}

func (s *argoSource) inlineValues(ctx context.Context, manifest, options map[string]any) (l *layer, err error) {
	at := yamledit.Location{"helm", "values"}
	if text := textAt(options, "values"); text != "" && options["valuesObject"] == nil {
		l, err = textLayer("", text, func(text string) error { return s.set(ctx, at, text) })
		if err != nil {
			return nil, fmt.Errorf("the values of %s: %w", s.app, errors.Unwrap(err))
		}
	} else {
		at, l = yamledit.Location{"helm", "valuesObject"}, &layer{values: asMap(options["valuesObject"])}
		l.write = func(after any) error {
			for _, key := range changedKeys(nil, options["valuesObject"], after) {
				if value, isSet := key.In(after); isSet && value == nil {
					return fmt.Errorf("%s would have to be null, which a valuesObject loses when it is applied; use a values file", helm.Key(key))
				}
			}
			return s.set(ctx, at, after)
		}
	}
	l.name, l.fixed, l.isLastResort = s.partName(s.at(manifest).Then(at...)), s.whySettingsAreFixed(), len(l.values) == 0 || !s.isDeployed()
	return l, nil
}

func (s *argoSource) parameters(ctx context.Context, manifest, options map[string]any) (all layers, err error) {
	environment, at := s.environment(ctx), yamledit.Location{"helm", "parameters"}
	for i, parameter := range listAt(options, "parameters") {
		written, wasString := textAt(parameter, "value"), valueAt(parameter, "forceString") == true
		write := func(text *string, asString bool) error {
			settings, err := s.settings(ctx)
			if err != nil {
				return err
			}
			list := slices.Clone(listAt(settings, at...))
			if text == nil {
				return s.set(ctx, at, slices.Delete(list, i, i+1))
			}
			changed := helm.Merge(asMap(parameter), map[string]any{"value": environment.Carry(written, environment.Text(written), *text).Written})
			if list[i] = changed; asString != wasString {
				changed["forceString"] = asString
			}
			return s.set(ctx, at, list)
		}
		l, err := parameterLayer(s.partName(s.at(manifest).Then(at...)), textAt(parameter, "name"), environment.Text(written), wasString, write)
		if err != nil {
			return nil, err
		}
		l.fixed, all = s.whySettingsAreFixed(), append(all, l)
	}
	for _, parameter := range listAt(options, "fileParameters") {
		l := &layer{name: textAt(parameter, "path"), isUnknown: true, hiddenKeys: []string{textAt(parameter, "name")}, fixed: errors.New("it is not a file in Git")}
		if source, name, err := s.resolveFile(ctx, l.name); err == nil && !IsPackagedChart(source) {
			c, err := s.readable(ctx, source)
			if err != nil {
				return nil, err
			}
			content, err := c.read(name)
			key, fault := helm.ParseKey(textAt(parameter, "name"))
			if err = cmp.Or(err, fault); err != nil {
				return nil, err
			}
			l = &layer{name: name, key: key, value: string(content), write: func(value any) error { return c.write(name, []byte(textAt(value))) }}
		}
		all = append(all, l)
	}
	return all, nil
}

// resolveFile tells which source has a values file, and where.
func (s *argoSource) resolveFile(ctx context.Context, name string) (v1alpha1.Source, string, error) {
	source, dir := s.source(), cmp.Or(s.dir, s.source().Path)
	ref, rest, _ := strings.Cut(name, "/")
	if i := slices.IndexFunc(s.sources, func(other v1alpha1.Source) bool { return other.Ref != "" && "$"+other.Ref == ref }); i >= 0 {
		source, dir, name = s.sources[i], ".", rest
	}
	resolved, err := inside(path.Join(".", dir), s.environment(ctx).Text(name))
	if err != nil {
		return source, "", fmt.Errorf("the values file %w", err)
	}
	return source, resolved, nil
}

// filesNamed are the files that a pattern matches, or else the one name, which need not exist.
func (c *checkout) filesNamed(pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	names, _ := doublestar.Glob(c.root.FS(), pattern, doublestar.WithFilesOnly()) // A bad pattern matches nothing, and Argo CD says so.
	return names
}

func (s *argoSource) valueFiles(ctx context.Context, options map[string]any, chart helm.Chart) (all layers, err error) {
	var last place
	for _, item := range listAt(options, "valueFiles") {
		listed := textAt(item)
		if strings.Contains(listed, "://") {
			all = append(all, &layer{name: credential.Redact(listed), isUnknown: true, fixed: errors.New("it is not a file in Git")})
			continue
		}
		source, pattern, err := s.resolveFile(ctx, listed)
		if err != nil {
			return nil, err
		}
		if IsPackagedChart(source) {
			l, err := textLayer(pattern, string(chart[pattern]), nil)
			if err != nil {
				return nil, err
			}
			l.fixed, all = fmt.Errorf("%s is a part of the packaged chart", pattern), append(all, l)
			continue
		}
		c, err := s.readable(ctx, source)
		if err != nil {
			return nil, err
		}
		for _, name := range c.filesNamed(pattern) {
			// Argo CD reads a file once, and where it is named rather than matched.
			isNamedElsewhere := name != pattern && slices.ContainsFunc(listAt(options, "valueFiles"), func(other any) bool {
				_, named, _ := s.resolveFile(ctx, textAt(other))
				return named == name
			})
			if isNamedElsewhere || slices.ContainsFunc(all, func(l *layer) bool { return l.name == name && last.in == c }) {
				continue
			}
			l, err := s.valuesFile(c, name, options["ignoreMissingValueFiles"] == true, len(all) == 0)
			if err != nil {
				return nil, err
			} else if l != nil {
				all, last = append(all, l), place{c, name}
			}
		}
	}
	for _, l := range all[:max(len(all)-1, 0)] {
		// Where Git lacks the owner it lacks its siblings too, and a file outside the app's folder may be theirs as well.
		isOutside := s.parent == nil && (s.in == nil || !isBelow(s.dir, l.name))
		l.mayBeShared = func() bool { return isOutside || s.hasUnseenAlternatives(ctx, last) }
	}
	return all, nil
}

// valuesFile is nil for the chart's own values.yaml where that comes first, since Helm reads it anyway.
func (s *argoSource) valuesFile(c *checkout, name string, mayBeMissing, isFirst bool) (*layer, error) {
	isChartsOwn := c == s.in && name == path.Join(s.dir, "values.yaml")
	l, err := fileLayer(c, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && mayBeMissing:
		return missingLayer(c, name), nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s lists the values file %s, which %s does not have", s.app, name, c.name)
	case err != nil || isChartsOwn && isFirst:
		return nil, err
	default:
		return l, nil
	}
}

// hasUnseenAlternatives reports whether apps that cannot be seen may differ from this one only in their last values file.
// The signs are a last file that is missing, or one beside it that no app is known to read.
func (s *argoSource) hasUnseenAlternatives(ctx context.Context, last place) bool {
	if last.in == nil {
		return false
	} else if !last.in.exists(last.name) {
		return s.parent == nil || !isSet(s.parent.ref)
	}
	claimed := places{}
	for _, other := range slice.Where(s.fleet(ctx, ""), func(other *app) bool { return other.title == "" }) {
		maps.Copy(claimed, other.reads(ctx))
	}
	return len(last.in.valuesLike(last.name, claimed)) > 0
}
