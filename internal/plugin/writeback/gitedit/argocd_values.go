package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// loadArgoCD lists an Application's values in Argo CD's order: valueFiles, then valuesObject or values, then parameters.
func (r *release) loadArgoCD(ctx context.Context, app *helmApp, settings *helm.Release, application map[string]any) error {
	at := yamledit.Location{"spec", "source", "helm"}
	switch i := r.indexIn(application); {
	case i < 0 && application != nil:
		return fmt.Errorf("%s no longer has %s with the values files of the record; check the branch", r.owner, r)
	case valueAt(application, "spec", "sourceHydrator") != nil:
		at = yamledit.Location{"spec", "sourceHydrator", "drySource", "helm"}
	case len(listAt(application, "spec", "sources")) > 0:
		at = yamledit.Location{"spec", "sources", i, "helm"}
	}
	options := valueAt(application, at...)
	settings.KubeVersion = cmp.Or(textAt(options, "kubeVersion"), settings.KubeVersion)
	settings.SkipSchema = valueAt(options, "skipSchemaValidation") == true
	for _, version := range listAt(options, "apiVersions") {
		settings.APIVersions = append(slices.Clip(settings.APIVersions), textAt(version))
	}

	files, err := r.valueFiles(ctx, app.chart)
	if err != nil {
		return err
	}
	inline, err := r.inlineValues(application, at)
	if err != nil {
		return err
	}
	parameters, err := r.parameters(at.Then("parameters"), listAt(options, "parameters"), r.partName(at.Then("parameters")), r.rewriteOwner, r.whyOwnerIsFixed())
	if err != nil {
		return err
	}
	hidden := r.hiddenLayer(append(layers{inline}, parameters...))
	if parameters, err = r.overriddenParameters(parameters); err != nil {
		return err
	}
	hasOwn := len(files)+len(inline.values)+len(hidden)+len(listAt(options, "parameters")) > 0
	defaults, err := r.chartDefaults(hasOwn)
	app.layers = slices.Concat(defaults, files, layers{inline}, parameters, hidden)
	return err
}

func (r *release) inlineValues(application map[string]any, at yamledit.Location) (*layer, error) {
	text := textAt(application, at.Then("values")...)
	if text == "" || valueAt(application, at.Then("valuesObject")...) != nil {
		l := r.inlineLayer(application, at.Then("valuesObject"))
		write, before := l.write, l.values
		l.write = func(after any) error {
			for _, key := range changedKeys(nil, before, after) {
				if value, isSet := key.In(after); isSet && value == nil {
					return fmt.Errorf("%s would have to be null, which %s loses when it is applied; use a values file", helm.Key(key), l.name)
				}
			}
			return write(after)
		}
		return l, nil
	}
	l, err := textLayer(r.partName(at.Then("values")), text, func(text string) error { return r.setInOwner(at.Then("values"), text) })
	if err == nil {
		l.fixed, l.isLastResort = r.whyOwnerIsFixed(), !r.manifest.isDeployed
	}
	return l, err
}

// parameters reads the list at a place in a document, which rewrite changes.
func (r *release) parameters(at yamledit.Location, list []any, name string, rewrite func(func(map[string]any) any) error, fixed error) (layers, error) {
	var all layers
	for i, parameter := range list {
		wasString := valueAt(parameter, "forceString") == true
		// Layers are written last first, so a removal leaves the other positions as they are.
		write := func(text *string, asString bool) error {
			return rewrite(func(document map[string]any) any {
				if text == nil {
					return yamledit.Op{Action: yamledit.Remove, At: at.Then(i)}.AppliedTo(document)
				}
				if asString != wasString {
					document = helm.With(document, at.Then(i, "forceString"), asString)
				}
				return helm.With(document, at.Then(i, "value"), *text)
			})
		}
		text := textAt(parameter, "value")
		l, err := parameterLayer(name, textAt(parameter, "name"), r.expand(text), wasString, write)
		if err != nil {
			return nil, err
		}
		if l.fixed = fixed; strings.Contains(text, "ARGOCD_") {
			l.fixed = errors.New("it is filled in from Argo CD's build environment")
		}
		all = append(all, l)
	}
	return all, nil
}

// overriddenParameters reads the files beside a chart that replace an Application's parameters. Argo CD Image Updater writes one.
func (r *release) overriddenParameters(parameters layers) (layers, error) {
	c, at := r.chart.checkout, yamledit.Location{"helm", "parameters"}
	for _, base := range []string{".argocd-source.yaml", ".argocd-source-" + r.owner.Name + ".yaml"} {
		name := path.Join(r.chart.dir, base)
		if c == nil || !c.exists(name) {
			continue
		}
		file, err := c.parse(name)
		if err != nil {
			return nil, err
		}
		overrides := asMap(valueAt(file.Documents(), 0, "helm"))
		if len(overrides) > 1 || len(overrides) == 1 && overrides["parameters"] == nil {
			return nil, fmt.Errorf("%s overrides more of the app's Helm settings than its parameters; edit the values by hand", name)
		}
		rewrite := func(change func(map[string]any) any) error {
			return c.change(name, func(file *yamledit.File) error { return rewriteValues(file, asMap(change(asMap(file.Documents()[0])))) })
		}
		if len(overrides) == 1 {
			if parameters, err = r.parameters(at, listAt(overrides, "parameters"), name, rewrite, r.chart.fixed); err != nil {
				return nil, err
			}
		}
	}
	return parameters, nil
}

// expand fills in those of Argo CD's build variables that are known here.
func (r *release) expand(text string) string {
	var pairs []string
	for _, pair := range [][2]string{{"ARGOCD_APP_NAMESPACE", r.source.Helm.Namespace}, {"ARGOCD_APP_NAME", r.owner.Name}} {
		pairs = append(pairs, "${"+pair[0]+"}", pair[1], "$"+pair[0], pair[1])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// resolveFile tells which source has a values file, and where.
func resolveFile(name string, source v1alpha1.Source, sources []v1alpha1.Source) (v1alpha1.Source, string, error) {
	dir := source.Path
	if ref, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(ref, "$") {
		i := slices.IndexFunc(sources, func(other v1alpha1.Source) bool { return other.Ref == ref[1:] })
		if i < 0 {
			return source, "", fmt.Errorf("the values file %s names no source of the app", name)
		}
		source, dir, name = sources[i], ".", rest
	}
	resolved, err := inside(path.Join(".", dir), name)
	if err != nil {
		return source, "", fmt.Errorf("the values file %w", err)
	}
	return source, resolved, nil
}

func (r *release) valueFiles(ctx context.Context, chart helm.Chart) (layers, error) {
	var all layers
	places := map[*layer]*checkout{}
	for _, listed := range r.source.Helm.ValueFiles {
		if strings.Contains(listed, "://") {
			all = append(all, &layer{name: listed, isUnknown: true, fixed: errors.New("it is not a file in Git")})
			continue
		}
		source, name, err := resolveFile(r.expand(listed), r.source, r.sources)
		if err != nil {
			return nil, err
		}
		if !isInGit(source) {
			l, err := textLayer(name, string(chart[name]), nil)
			if err != nil {
				return nil, err
			}
			l.fixed, all = fmt.Errorf("%s is a part of the packaged chart", name), append(all, l)
			continue
		}
		c, fixed, err := r.readable(ctx, source)
		if err != nil {
			return nil, err
		}
		found, err := r.filesNamed(c, name, len(all) == 0)
		if err != nil {
			return nil, err
		}
		for _, l := range found {
			l.fixed, places[l] = cmp.Or(l.fixed, fixed), c
		}
		all = append(all, found...)
	}
	r.markShared(all, places)
	return all, nil
}

// filesNamed reads the values files that a name, or a pattern, stands for.
func (r *release) filesNamed(c *checkout, pattern string, isFirst bool) (layers, error) {
	names := []string{pattern}
	if strings.Contains(pattern, "**") {
		return nil, fmt.Errorf("the values files %s cannot be listed here, because of **", pattern)
	} else if strings.ContainsAny(pattern, "*?[") {
		names, _ = fs.Glob(c.root.FS(), pattern) // A bad pattern matches nothing, and Argo CD says so.
	}
	var all layers
	for _, name := range names {
		isChartsOwn := c == r.chart.checkout && name == path.Join(r.chart.dir, "values.yaml")
		l, err := fileLayer(c, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// Argo CD would not have deployed the app, unless it ignores missing files.
			r.note("The app lists the values file %s, which %s does not have.", name, c.name)
		case err != nil:
			return nil, err
		case isChartsOwn && isFirst:
		case isChartsOwn:
			l.fixed, all = fmt.Errorf("%s holds the chart's own defaults", name), append(all, l)
		default:
			all = append(all, l)
		}
	}
	return all, nil
}

var sharedName = regexp.MustCompile(`(?i)(^|[^a-z])(base|common|defaults?|globals?|shared)([^a-z]|$)`)

// markShared fixes the values files that other apps may use too, since an edit there could change another environment.
func (r *release) markShared(files layers, places map[*layer]*checkout) {
	for i, l := range files {
		if l.fixed != nil {
			continue
		}
		stem := strings.TrimSuffix(l.name, path.Ext(l.name))
		isRefined := slices.ContainsFunc(files[i+1:], func(later *layer) bool {
			return places[later] == places[l] && !sharedName.MatchString(path.Base(later.name)) &&
				(path.Dir(later.name) != path.Dir(l.name) || strings.HasPrefix(later.name, stem))
		})
		hasOther := slices.ContainsFunc(files, func(other *layer) bool { return other.fixed == nil && !sharedName.MatchString(path.Base(other.name)) })
		if other := r.otherApplication(places[l], func(source v1alpha1.Source, sources []v1alpha1.Source) bool {
			return source.Helm != nil && slices.ContainsFunc(source.Helm.ValueFiles, func(listed string) bool {
				_, name, err := resolveFile(listed, source, sources)
				return err == nil && name == l.name
			})
		}); other != "" {
			l.fixed = fmt.Errorf("the Application %s uses %s too", other, l.name)
		} else if isRefined || hasOther && sharedName.MatchString(path.Base(l.name)) {
			l.fixed = fmt.Errorf("%s looks like a base that other apps share", l.name)
		}
	}
}

// otherApplication names an Application in a checkout, other than the owner, that has a source of some sort.
func (r *release) otherApplication(c *checkout, is func(source v1alpha1.Source, sources []v1alpha1.Source) bool) (name string) {
	c.manifestsOf(v1alpha1.ObjectRef{Group: argocd.Application.Group, Kind: argocd.Application.Kind}, func(document any) bool {
		sources := applicationSources(document)
		isOwner := identify(document).name == r.owner.Name && r.isOwner(document)
		if !isOwner && slices.ContainsFunc(sources, func(source v1alpha1.Source) bool { return is(source, sources) }) {
			name = identify(document).name
		}
		return false
	})
	return name
}

// chartDefaults is the chart's values.yaml, which is the app's own only if it has no other values and the chart no other app.
func (r *release) chartDefaults(hasOwnValues bool) (layers, error) {
	c, name := r.chart.checkout, path.Join(r.chart.dir, "values.yaml")
	if c == nil || hasOwnValues || !c.exists(name) {
		return nil, nil
	}
	l, err := fileLayer(c, name)
	if err != nil {
		return nil, err
	}
	l.isDefaults, l.fixed = true, r.chart.fixed
	if other := r.otherApplication(c, func(source v1alpha1.Source, _ []v1alpha1.Source) bool {
		return source.Path != "" && path.Join(".", source.Path) == r.chart.dir
	}); other != "" {
		l.fixed = fmt.Errorf("the Application %s uses the defaults in %s too", other, name)
	}
	return layers{l}, nil
}
