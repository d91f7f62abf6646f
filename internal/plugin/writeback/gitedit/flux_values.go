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
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// loadFlux lists a HelmRelease's values in Flux's order: valuesFrom, then values, then those of valuesFrom that have a targetPath.
func (r *release) loadFlux(ctx context.Context, app *helmApp, settings *helm.Release, owner map[string]any) error {
	if owner == nil {
		return fmt.Errorf("it comes from %s, whose values are in %s, and %w", r, r.owner, r.manifest.whyNot)
	}
	if err := r.replaceDefaults(app.chart); err != nil {
		return err
	}
	app.postRenderers = listAt(owner, "spec", "postRenderers")
	settings.SkipSchema = valueAt(owner, "spec", "upgrade", "disableSchemaValidation") == true

	var files, single layers
	for _, reference := range listAt(owner, "spec", "valuesFrom") {
		l, err := r.valuesFrom(ctx, reference)
		switch {
		case err != nil:
			return err
		case l == nil:
		case textAt(reference, "targetPath") != "":
			single = append(single, l)
		default:
			files = append(files, l)
		}
	}
	inline := r.inlineLayer(owner, yamledit.Location{"spec", "values"})
	app.layers = slices.Concat(files, layers{inline}, single, r.hiddenLayer(layers{inline}))
	return nil
}

// replaceDefaults does as source-controller does with valuesFiles: together, they take the place of values.yaml.
func (r *release) replaceDefaults(chart helm.Chart) error {
	var defaults map[string]any
	for _, name := range r.source.Helm.ValueFiles {
		content := chart[path.Clean(name)]
		if c := r.chart.checkout; c != nil {
			content, _ = c.read(path.Join(".", name)) // Flux would not have deployed the app, unless it ignores missing files.
		}
		values, err := helm.ParseValues(content)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
		defaults = helm.Merge(defaults, values)
	}
	if defaults != nil {
		chart["values.yaml"] = yamledit.Marshal(defaults)
	}
	return nil
}

// valuesFrom reads one reference. It returns nil for an optional one that is not there.
func (r *release) valuesFrom(ctx context.Context, reference any) (l *layer, err error) {
	object := v1alpha1.ObjectRef{Version: "v1", Kind: textAt(reference, "kind"), Namespace: r.owner.Namespace, Name: textAt(reference, "name")}
	key, target := cmp.Or(textAt(reference, "valuesKey"), "values.yaml"), textAt(reference, "targetPath")
	data := r.dataInGit(ctx, object, key)
	if data.write == nil {
		live, err := r.options.Cluster.Get(ctx, object)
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

func (r *release) dataInGit(ctx context.Context, object v1alpha1.ObjectRef, key string) configData {
	data := configData{name: fmt.Sprintf("%s of %s %s", key, object.Kind, object.Name)}
	if object.Kind == "Secret" {
		data.fixed = errors.New("a Secret is never written")
		return data
	}
	declared, err := r.find(ctx, object, r.ownerSources())
	if err != nil && !errors.Is(err, errAmbiguous) {
		declared, err = r.findAnywhere(ctx, object, func(document any) bool { return valueAt(document, "data", key) != nil })
		if err == nil {
			r.note("The source of %s does not declare %s, so the one in %s was taken for it.", r.owner, object, declared)
		}
	}
	var document any
	if err == nil {
		document, err = declared.document()
	}
	if err != nil {
		data.fixed = fmt.Errorf("%s was not found in Git", object)
		return data
	}
	data.text = textAt(document, "data", key)
	data.write = func(text string) error {
		current, err := declared.document()
		if err != nil {
			return err
		}
		return declared.rewrite(helm.With(asMap(current), yamledit.Location{"data", key}, text))
	}
	if o, isOverlay := declared.(*overlay); isOverlay {
		o.redirectToGenerator(&data, key)
	}
	return data
}

// redirectToGenerator makes data lead to the file that a configMapGenerator reads, if that is where it comes from.
func (o *overlay) redirectToGenerator(data *configData, key string) {
	all, index, err := o.buildAll()
	if err != nil || all[index].generator == "" {
		return
	}
	own, err := o.ownFiles(o.dir)
	data.fixed = cmp.Or(err, fmt.Errorf("a generator in %s makes it from something that %s does not have to itself", all[index].generator, o.dir))
	for _, generator := range o.settings(goal{own: own}, "configMapGenerator") {
		for _, entry := range listAt(generator.value, "files") {
			entryKey, file, isNamed := strings.Cut(textAt(entry), "=")
			if !isNamed {
				entryKey, file = path.Base(entryKey), entryKey
			}
			name := path.Join(path.Dir(generator.file), file)
			content, err := o.read(name)
			if err != nil || entryKey != key || !o.mayBeNamed(textAt(generator.value, "name")) || !slices.Contains(own, name) || !sameText(string(content), data.text) {
				continue
			}
			data.name, data.text, data.fixed = name, string(content), o.checkWritable(name)
			data.write = func(text string) error {
				o.pending[name] = []byte(text)
				return nil
			}
			return
		}
	}
}

// sameText allows for what Kustomize does to the ends of lines.
func sameText(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }
