package gitedit

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// PostRendererError says that no value gives a change, and that an entry of postRenderers was proved to.
type PostRendererError struct {
	Cause error
	Entry map[string]any
}

func (e *PostRendererError) Error() string { return e.Cause.Error() }

func (e *PostRendererError) Unwrap() error { return e.Cause }

// postRender runs a HelmRelease's postRenderers as helm-controller does.
func postRender(objects []helm.Object, postRenderers []any) ([]helm.Object, error) {
	for _, entry := range postRenderers {
		var manifests []byte
		templates := map[identity]string{}
		for _, object := range objects {
			manifests = append(manifests, "---\n"+plain.JSON(object.Document)+"\n"...)
			templates[identify(object.Document)] = object.Template
		}
		// Only these members are passed on, since a path would have Kustomize fetch it.
		var patches []any
		for _, patch := range listAt(entry, "kustomize", "patches") {
			patches = append(patches, map[string]any{"patch": valueAt(patch, "patch"), "target": valueAt(patch, "target")})
		}
		kustomization := map[string]any{"resources": []any{"rendered.yaml"}, "patches": patches, "images": valueAt(entry, "kustomize", "images")}
		files := filesys.MakeFsInMemory()
		if err := errors.Join(files.WriteFile("/rendered.yaml", manifests), files.WriteFile("/kustomization.yaml", []byte(plain.JSON(kustomization)))); err != nil {
			return nil, err
		}
		resources, err := kustomize(files, "/")
		if err != nil {
			return nil, fmt.Errorf("its postRenderers fail: %w", err)
		}
		objects = nil
		for _, resource := range resources.Resources() {
			encoded, err := resource.MarshalJSON()
			if err != nil {
				return nil, err
			}
			document := asMap(yamledit.Normalize(handedit.Decode(string(encoded))))
			objects = append(objects, helm.Object{Template: templates[identify(document)], Document: document})
		}
	}
	return objects, nil
}

// postRendererFor is an entry of postRenderers that makes some edits.
func (r *release) postRendererFor(ctx context.Context, requests []Request) (map[string]any, error) {
	_, rendered, err := r.renderNow(ctx)
	if err != nil {
		return nil, err
	}
	var patches []any
	for _, object := range rendered {
		id, document := identify(object.Document), any(object.Document)
		var operations []any
		for _, request := range slice.Where(requests, func(request Request) bool { return id.mayBe(request.Object) }) {
			p, err := request.appliedTo(document)
			if err != nil {
				return nil, err
			}
			operations = append(operations, jsonPatch(goal{Edit: request.Edits[0], built: built{written: document}, wanted: p.document})...)
			document = p.document
		}
		if len(operations) > 0 {
			target := map[string]any{"kind": id.Kind, "name": regexp.QuoteMeta(id.name)}
			patches = append(patches, map[string]any{"target": target, "patch": string(yamledit.Marshal(operations))})
		}
	}
	return map[string]any{"kustomize": map[string]any{"patches": patches}}, nil
}
