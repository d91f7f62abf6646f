// Package argocdset generates the Applications of an ApplicationSet as Argo CD does, and says where each took its parameters from.
//
// It also imagines the next item of each generator, such as one more cluster. Whatever the Application for that item would
// read is shared, even while the set has only one.
package argocdset

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"text/template"

	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Inputs are what generators read besides the set.
type Inputs struct {
	// Repository opens a Git repository. It is not asked for one that an imagined item names.
	Repository func(url, revision string) (Repository, error)
	// Clusters is nil if their Secrets cannot be read. One cluster then stands for them, with values that Unknown gives.
	Clusters func() []Cluster
	Unknown  func(name string) string
	// Amend may change a cluster's labels and annotations, to see what would follow. It may be nil.
	Amend func(item map[string]any) map[string]any
}

// Repository is a checkout.
type Repository interface {
	Files() []string
	ReadFile(name string) ([]byte, error)
}

// App is one generated Application.
type App struct {
	Manifest map[string]any
	Items    []Item
	// IsImagined is set if no such app exists, or none is known to.
	IsImagined bool
	// CopiesItem is set if it is imagined from an element or a file, and not from a cluster.
	CopiesItem bool

	set        *set
	parameters map[string]any
}

// Item is a place that an App's parameters come from.
type Item struct {
	Values map[string]any
	// At is where the values are: in File if that is set, and else in the set. It is nil for those of a cluster's Secret.
	At            yamledit.Location
	File          string
	URL, Revision string
	// IsElement is set for an element of a list generator.
	IsElement bool
}

type set struct {
	Inputs
	manifest  map[string]any
	spec      spec
	templates map[string]*template.Template
}

type spec struct {
	Generators        []map[string]any
	Template          map[string]any
	TemplatePatch     string
	GoTemplate        bool
	GoTemplateOptions []string
}

// Generate lists a set's Applications. In place of those that it cannot generate, it imagines an app
// whose template is left unfilled, and returns the cause too.
func Generate(manifest map[string]any, inputs Inputs) (apps []App, faults error) {
	s := &set{Inputs: inputs, manifest: manifest, templates: map[string]*template.Template{}}
	if err := decode(manifest["spec"], &s.spec); err != nil {
		return nil, err
	}
	for i, generator := range s.spec.Generators {
		base := s.templateOf(generator)
		rows, err := s.run(generator, scope{at: yamledit.Location{"spec", "generators", i}})
		for _, r := range rows {
			if application, fault := s.application(base, r.parameters); fault == nil {
				apps = append(apps, App{application, r.items, r.isImagined, r.copiesItem, s, r.parameters})
			} else if !r.isImagined {
				err = errors.Join(err, fault)
			}
		}
		if err != nil {
			apps, faults = append(apps, App{Manifest: s.asApplication(base), IsImagined: true}), errors.Join(faults, err)
		}
	}
	return apps, faults
}

// templateOf lays a generator's own template over the set's.
func (s *set) templateOf(generator map[string]any) map[string]any {
	merged := s.spec.Template
	for kind := range generator {
		own, _ := yamledit.Location{kind, "template"}.In(generator)
		members, _ := withoutBlanks(own).(map[string]any)
		merged = helm.Merge(merged, members)
	}
	return merged
}

// withoutBlanks drops the empty texts that the CRD makes a generator's template spell out.
func withoutBlanks(value any) any {
	members, isMap := value.(map[string]any)
	if !isMap {
		return value
	}
	kept := map[string]any{}
	for key, member := range members {
		if member != "" {
			kept[key] = withoutBlanks(member)
		}
	}
	return kept
}

func (s *set) application(base, parameters map[string]any) (map[string]any, error) {
	application, err := s.fillAll(base, parameters)
	if err != nil || s.spec.TemplatePatch == "" {
		return s.asApplication(application), err
	}
	text, err := s.fill(s.spec.TemplatePatch, parameters)
	if err != nil {
		return nil, err
	}
	patch, err := helm.ParseValues([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("its templatePatch: %w", err)
	}
	return s.asApplication(helm.Merge(application, patch)), checkMergeable(application, patch)
}

// checkMergeable fails where Argo CD's strategic merge does: it has no schema for a map or a list below valuesObject.
func checkMergeable(application, patch map[string]any) error {
	at := yamledit.Location{"spec", "source", "helm", "valuesObject"}
	values, _ := at.In(patch)
	members, _ := values.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		switch own, _ := at.Then(key).In(application); own.(type) {
		case map[string]any, []any:
			if reflect.TypeOf(own) == reflect.TypeOf(members[key]) {
				return fmt.Errorf("its templatePatch and its template both set valuesObject.%s, which Argo CD cannot merge", key)
			}
		}
	}
	return nil
}

func (s *set) asApplication(template map[string]any) map[string]any {
	head := map[string]any{"apiVersion": s.manifest["apiVersion"], "kind": argocd.Application.Kind}
	if namespace, has := (yamledit.Location{"metadata", "namespace"}).In(s.manifest); has {
		head["metadata"] = map[string]any{"namespace": namespace}
	}
	application, _ := yamledit.Normalize(helm.Merge(template, head)).(map[string]any)
	return application
}

func decode(value, into any) error { return json.Unmarshal([]byte(plain.JSON(value)), into) }
