package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

func applicationSources(_ context.Context, _ *app, manifest map[string]any) []v1alpha1.Source {
	object, err := fields.ObjectFrom(map[string]any{"metadata": manifest["metadata"], "spec": manifest["spec"]})
	if err != nil {
		return nil
	}
	return argocd.SourcesOf(object)
}

// sketchApplication takes a listed values file that is missing to be ignored, since the app was deployed.
func sketchApplication(ref v1alpha1.OwnerRef, sources []v1alpha1.Source) map[string]any {
	var written []any
	for _, source := range sources {
		settings := map[string]any{"repoURL": source.URL, "path": source.Path, "chart": source.Chart, "ref": source.Ref}
		if release := source.Helm; release != nil {
			files := handedit.Decode(plain.JSON(release.ValueFiles))
			settings["helm"] = map[string]any{"releaseName": release.ReleaseName, "namespace": release.Namespace, "valueFiles": files, "ignoreMissingValueFiles": true}
		}
		written = append(written, settings)
	}
	return map[string]any{"metadata": map[string]any{"name": ref.Name}, "spec": map[string]any{"sources": written}}
}

// plainApplication is the manifest of one that has no settings of its own.
func plainApplication(of App) map[string]any {
	manifest := helm.With(sketchApplication(of.Owner, of.Sources), yamledit.Location{"spec", "destination", "namespace"}, of.Namespace)
	for i := 0; i < len(of.Sources) && of.Recurse; i++ {
		manifest = helm.With(manifest, yamledit.Location{"spec", "sources", i, "directory", "recurse"}, true)
	}
	return manifest
}

// A stand-in renders a part of a checkout as an Application would, where no owner is known to deploy it.
func (d *Draft) standInFor(c *checkout, title string, source map[string]any) *app {
	return d.standIn(c.top+" "+title, func() *app {
		manifest := map[string]any{"metadata": map[string]any{"name": "release-name"}, "spec": map[string]any{"source": source}}
		return &app{Draft: d, ref: unnamed(argocd.Application), title: title, home: c, standing: manifest}
	})
}

func (d *Draft) fileStandIn(c *checkout, name string) *app {
	return d.standInFor(c, name, map[string]any{"path": path.Dir(name), "directory": map[string]any{"only": name}})
}

func (d *Draft) overlayStandIn(c *checkout, dir string) *app {
	return d.standInFor(c, "the overlay "+dir, map[string]any{"path": dir})
}

// chartStandIn takes a values file of the chart's folder, or none.
func (d *Draft) chartStandIn(c *checkout, dir, values string) *app {
	if values == "" {
		return d.standInFor(c, "the chart "+dir, map[string]any{"path": dir, "helm": map[string]any{}})
	}
	return d.standInFor(c, "whatever uses "+path.Join(dir, values), map[string]any{"path": dir, "helm": map[string]any{"valueFiles": []any{values}}})
}

func applicationParts(ctx context.Context, a *app, sources []v1alpha1.Source) (parts []part, faults error) {
	for i, source := range sources {
		if source.Path == "" && source.Chart == "" && len(sources) > 1 {
			continue // It only lends files, such as Helm values, to another.
		}
		s := &argoSource{app: a, sources: sources, index: i}
		if p, err := s.part(ctx); err != nil {
			faults = errors.Join(faults, err)
		} else if p != nil {
			parts = append(parts, p)
		}
	}
	return parts, faults
}

// argoSource is one of an Application's sources.
type argoSource struct {
	*app
	sources []v1alpha1.Source
	index   int
	// in and dir are set for a source whose folder edits can reach.
	in  *checkout
	dir string
}

func (s *argoSource) source() v1alpha1.Source { return s.sources[s.index] }

// part goes by the source's settings, and else by its files, of which a kustomization wins. It is nil for a folder that no edit can reach.
func (s *argoSource) part(ctx context.Context) (_ part, err error) {
	source := s.source()
	if IsPackagedChart(source) {
		return s.release(), nil
	}
	if s.in, err = s.nearby(ctx, source); s.in != nil {
		if s.dir, err = s.folderIn(s.in, source); err != nil {
			return nil, err
		}
	}
	settings, fault := s.settings(ctx)
	switch hasChart := s.in != nil && s.in.exists(path.Join(s.dir, "Chart.yaml")); {
	case fault != nil:
		return nil, fault
	case settings["plugin"] != nil || strings.Contains(source.Overrides, "plugin"):
		return nil, fmt.Errorf("a plugin of Argo CD renders %s, so a change cannot be checked here; edit it by hand", source.Path)
	case settings["helm"] != nil || s.in == nil && source.Helm != nil:
		return s.release(), nil
	case s.in == nil:
		return nil, err
	case hasChart && s.in.kustomizationIn(s.dir) == "" && settings["directory"] == nil:
		return s.release(), nil
	default:
		return &folder{checkout: s.in, app: s.app, source: source, dir: s.dir, recipe: s.recipe}, nil
	}
}

// at is where the source is in the Application's manifest.
func (s *argoSource) at(manifest map[string]any) yamledit.Location {
	switch {
	case valueAt(manifest, "spec", "sourceHydrator") != nil:
		return yamledit.Location{"spec", "sourceHydrator", "drySource"}
	case len(listAt(manifest, "spec", "sources")) > 0:
		return yamledit.Location{"spec", "sources", s.index}
	default:
		return yamledit.Location{"spec", "source"}
	}
}

// learnInstance reads from an object's marks whether Argo CD knows the app as NAME, or as NAMESPACE_NAME.
func (a *app) learnInstance(live map[string]any) {
	for _, place := range []string{"labels", "annotations"} {
		for _, mark := range asMap(valueAt(live, "metadata", place)) {
			if name, _, _ := strings.Cut(textAt(mark), ":"); name == a.ref.Namespace+"_"+a.ref.Name || name == a.ref.Name && a.instance == "" {
				a.instance = name
			}
		}
	}
}

// instanceName is empty if nothing shows it.
func (s *argoSource) instanceName() string {
	switch qualified := s.ref.Namespace + "_" + s.ref.Name; {
	case s.instance != "":
		return s.instance
	case s.in != nil && s.in.exists(s.overrideFile(qualified)):
		return qualified
	case s.ref.Namespace == "" || slices.Contains(engines.UsualNamespaces(), s.ref.Namespace):
		return s.ref.Name
	default:
		return ""
	}
}

func (s *argoSource) overrideFile(instance string) string {
	return path.Join(s.dir, ".argocd-source-"+instance+".yaml")
}

// overrideFiles are those beside a source that Argo CD merges into its settings: every app's, and then this one's.
func (s *argoSource) overrideFiles() []string {
	if s.in == nil || s.title != "" {
		return nil
	}
	return []string{path.Join(s.dir, ".argocd-source.yaml"), s.overrideFile(cmp.Or(s.instanceName(), s.ref.Name))}
}

// settings are the source as Argo CD renders it.
func (s *argoSource) settings(ctx context.Context) (map[string]any, error) {
	manifest, err := s.manifest(ctx)
	settings := asMap(valueAt(manifest, s.at(manifest)...))
	for _, name := range slice.Where(s.overrideFiles(), func(name string) bool { return s.in.exists(name) }) {
		file, err := s.in.parse(name)
		if err != nil {
			return nil, err
		}
		settings = helm.Merge(settings, asMap(valueAt(file.Documents(), 0)))
	}
	return settings, err
}

// whySettingsAreFixed is nil if the manifest can be changed, or the app can be given a file that overrides it.
func (s *argoSource) whySettingsAreFixed() error {
	if s.canOverride() {
		return nil
	}
	return s.whyManifestIsFixed()
}

// canOverride is false if the file would replace settings that cannot be seen.
func (s *argoSource) canOverride() bool {
	source := s.source()
	hasUnseen := s.isSketch && (source.Overrides != "" || source.Helm != nil && len(source.Helm.InlineKeys) > 0)
	return s.in != nil && s.in.fixed == nil && s.title == "" && s.instanceName() != "" && (!hasUnseen || s.in.exists(s.overrideFiles()[1]))
}

// set changes one of the source's settings, where it is made now. Failing that, the app gets a file of its own that overrides it.
func (s *argoSource) set(ctx context.Context, at yamledit.Location, value any) error {
	before, err := s.settings(ctx)
	if err != nil {
		return err
	}
	after := helm.With(before, at, value)
	var attempts []attempt
	// What one place overrides, an edit in an earlier one cannot change.
	for _, key := range changedKeys(nil, before, after) {
		attempts = append(attempts, func() error { return s.setKey(ctx, key, valueAt(after, key...)) })
	}
	if len(attempts) > 1 && !slices.ContainsFunc(s.overrideFiles(), s.in.exists) {
		// Edits that are made at once keep their anchors.
		if s.firstProved(ctx, []attempt{func() error { return s.setInManifest(ctx, at, value) }}, func() error { return nil }) == nil {
			return nil
		}
	}
	for _, set := range attempts {
		if err := set(); err != nil {
			return err
		}
	}
	return nil
}

func (s *argoSource) setInManifest(ctx context.Context, at yamledit.Location, value any) error {
	return s.rewriteManifest(ctx, func(manifest map[string]any) map[string]any {
		if value == nil {
			return without(manifest, s.at(manifest).Then(at...)...)
		}
		return helm.With(manifest, s.at(manifest).Then(at...), value)
	})
}

func (s *argoSource) setKey(ctx context.Context, key yamledit.Location, value any) error {
	manifest, _ := s.manifest(ctx) // It has just been read.
	written := valueAt(manifest, s.at(manifest).Then(key...)...)
	inFile := func(name string) attempt {
		return func() error {
			overrides := s.in.document(name)
			if written != nil && asMap(written) == nil && (listAt(written) != nil || strings.Contains(textAt(written), "\n")) && valueAt(overrides, key...) == nil {
				s.note("%s now replaces all of %s, so later changes there have no effect.", name, s.partName(key))
			}
			if overrides = helm.With(overrides, key, value); value == nil && written == nil {
				overrides = without(overrides, key...)
			}
			if !s.in.exists(name) {
				return s.in.write(name, yamledit.Marshal(overrides))
			}
			return s.in.change(name, func(file *yamledit.File) error { return rewriteValues(file, overrides) })
		}
	}
	attempts := []attempt{func() error { return s.setInManifest(ctx, key, value) }}
	for _, name := range s.overrideFiles() {
		if valueAt(s.in.document(name), key...) != nil {
			attempts = []attempt{inFile(name)}
		}
	}
	// A merge does not deploy a manifest that was applied by hand.
	if s.canOverride() && written == nil && !s.isDeployed() {
		attempts = slices.Insert(attempts, 0, inFile(s.overrideFiles()[1]))
	} else if s.canOverride() {
		attempts = append(attempts, inFile(s.overrideFiles()[1]))
	}
	return s.firstProved(ctx, attempts, func() error {
		if now, err := s.settings(ctx); err != nil || !reflect.DeepEqual(valueAt(now, key...), value) {
			return errNoEffect
		}
		return nil
	})
}

// environment has Argo CD's build variables. It takes any other name for an empty text.
func (s *argoSource) environment(ctx context.Context) *expand.Syntax {
	manifest, _ := s.manifest(ctx) // Its caller has read it.
	source := s.source()
	known := map[string]string{
		"NAME": cmp.Or(s.instanceName(), s.ref.Name), "PROJECT_NAME": textAt(manifest, "spec", "project"),
		"NAMESPACE":       cmp.Or(textAt(manifest, "spec", "destination", "namespace"), cmp.Or(source.Helm, &v1alpha1.HelmSource{}).Namespace),
		"SOURCE_REPO_URL": source.URL, "SOURCE_PATH": source.Path, "SOURCE_TARGET_REVISION": source.Revision,
	}
	return expand.Shell(func(name string) string {
		if short, isArgoCDs := strings.CutPrefix(name, "ARGOCD_APP_"); isArgoCDs {
			return cmp.Or(known[short], s.unknowns.Value(s.ref.String(), name))
		}
		return ""
	})
}
