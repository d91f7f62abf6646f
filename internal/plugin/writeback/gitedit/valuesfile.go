package gitedit

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// fileLayer reads a values file of a checkout.
func fileLayer(c *checkout, name string) (*layer, error) {
	content, err := c.read(name)
	if err != nil {
		return nil, err
	}
	values, err := helm.ParseValues(content)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if valueAt(values, "sops", "mac") != nil {
		return &layer{name: name, isUnknown: true, fixed: errors.New("it is encrypted with SOPS")}, nil
	}
	return &layer{name: name, values: values, write: func(after any) error {
		return c.change(name, func(file *yamledit.File) error { return rewriteValues(file, asMap(after)) })
	}}, nil
}

// missingLayer is a values file that an app would read if it existed.
func missingLayer(c *checkout, name string) *layer {
	return &layer{name: name, isMissing: true, write: func(after any) error { return c.write(name, yamledit.Marshal(after)) }}
}

// textLayer reads values that are written as text inside a manifest.
func textLayer(name, text string, write func(text string) error) (*layer, error) {
	values, err := helm.ParseValues([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return &layer{name: name, values: values, write: func(after any) error {
		file, err := yamledit.Parse([]byte(text))
		if err == nil {
			err = rewriteValues(file, asMap(after))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return write(string(file.Bytes()))
	}}, nil
}

func rewriteValues(file *yamledit.File, after map[string]any) error {
	hasKeys := func(document any) bool { return len(asMap(document)) > 0 }
	first := slices.IndexFunc(file.Documents(), hasKeys)
	switch {
	case first < 0:
		return file.Fill(after)
	case slices.ContainsFunc(file.Documents()[first+1:], hasKeys):
		return errors.New("it has several YAML documents, which versions of Helm read differently")
	}
	return file.Apply(yamledit.Diff(yamledit.Location{first}, file.Documents()[first], after)...)
}

// parameterLayer reads a single value, written as helm --set takes it. write is given nil to remove it.
func parameterLayer(name, key, text string, asString bool, write func(text *string, asString bool) error) (*layer, error) {
	at, err := helm.ParseKey(key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &layer{name: name, key: at, value: helm.ParseParameter(text, asString), write: func(value any) error {
		if value == nil {
			return write(nil, asString)
		}
		text := helm.Parameter(value)
		for _, asString := range []bool{asString, !asString} {
			if reflect.DeepEqual(helm.ParseParameter(text, asString), value) {
				return write(&text, asString)
			}
		}
		return fmt.Errorf("a parameter cannot hold %s", show(value))
	}}, nil
}

// partName reads like "spec.values of HelmRelease shop".
func (a *app) partName(at yamledit.Location) string { return fmt.Sprintf("%s of %s", helm.Key(at), a) }

// hiddenLayer stands for the inline values that the record names, and that neither Git nor the cluster shows to the user.
func (a *app) hiddenLayer(source v1alpha1.Source, known layers) layers {
	merged := known.merged()
	keys := slice.Without(cmp.Or(source.Helm, &v1alpha1.HelmSource{}).InlineKeys, func(key string) bool {
		at, _ := helm.ParseKey(key)
		_, isKnown := at.In(merged)
		return isKnown || key == "*" && len(merged) > 0
	})
	if len(keys) == 0 || !a.isOwn {
		return nil
	}
	why := errors.New("its manifest in Git does not have them")
	if a.parent == nil {
		why = fmt.Errorf("you may not read it, and %w", cmp.Or(a.whyNoParent, errNotInGit))
	}
	return layers{{name: fmt.Sprintf("the values %s of %s", show(keys), a.ref), isUnknown: true, hiddenKeys: keys, fixed: why}}
}
