package gitedit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

func optsOutOfVariables(document any) bool {
	key := flux.Kustomization.Group + "/substitute"
	return textAt(document, "metadata", "labels", key) == "disabled" || textAt(document, "metadata", "annotations", key) == "disabled"
}

func readsSecret(postBuild map[string]any) bool {
	return slices.ContainsFunc(listAt(postBuild, "substituteFrom"), func(reference any) bool { return textAt(reference, "kind") == "Secret" })
}

// knownVariables never reads a Secret. isWhole is false if one, or a ConfigMap that cannot be read, may set more.
func (a *app) knownVariables(ctx context.Context, postBuild map[string]any) (values map[string]any, isWhole bool) {
	values, isWhole = map[string]any{}, true
	for _, reference := range listAt(postBuild, "substituteFrom") {
		var (
			live map[string]any
			err  error
		)
		if textAt(reference, "kind") == "ConfigMap" {
			live, err = a.get(ctx, v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: a.ref.Namespace, Name: textAt(reference, "name")})
		}
		if maps.Copy(values, asMap(live["data"])); live != nil || apierrors.IsNotFound(err) && valueAt(reference, "optional") == true {
			continue
		}
		// It may override those before it. An edit is checked against the live object, but a whole render cannot be.
		if isWhole = false; a.isExact {
			clear(values)
		}
	}
	return helm.Merge(values, asMap(postBuild["substitute"])), isWhole
}

// variables is nil for an owner that has none, since Flux then leaves every $ alone.
func (a *app) variables(ctx context.Context, postBuild map[string]any) *expand.Syntax {
	values, isWhole := a.knownVariables(ctx, postBuild)
	if len(values) == 0 && isWhole && postBuild["substituteStrategy"] != "Always" {
		return nil
	}
	unknown := a.unknowns.Value
	if readsSecret(postBuild) {
		unknown = a.unknowns.Secret
	}
	return expand.Braces(func(name string) string {
		if _, isKnown := values[name]; isKnown || isWhole {
			return strings.ReplaceAll(textAt(values, name), "\n", "")
		}
		return unknown(a.ref.Namespace+plain.JSON(postBuild["substituteFrom"]), name)
	})
}

// assign sets a variable in the owner's manifest, which overrides any ConfigMap.
func (a *app) assign(ctx context.Context, postBuild map[string]any, assignment expand.Assignment) error {
	values, _ := a.knownVariables(ctx, postBuild)
	switch _, isKnown := values[assignment.Name]; {
	case !isKnown && readsSecret(postBuild):
		return outsideGitError{fmt.Errorf("it comes from the variable %s, which a Secret of %s may set, so its value is not written to Git; change it there",
			assignment.Name, a)}
	case !assignment.Fits:
		return errNoEffect
	default:
		return a.setInManifest(ctx, yamledit.Location{"spec", "postBuild", "substitute", assignment.Name}, assignment.Value)
	}
}
