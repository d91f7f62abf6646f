package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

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
	deployers, files := h.deployersOf(ctx, func(a *app) bool { return a.has(ctx, object) }, object.Name, "onfigMap")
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

// deployersOf are the fitting apps that read a file with some words, and may be in the release's cluster. files stand in
// for the fitting files that no app reads.
func (h *fluxRelease) deployersOf(ctx context.Context, fits func(*app) bool, words ...string) (apps, files []*app) {
	for _, c := range h.writable() {
		for _, name := range c.filesWith(words...) {
			readers := slice.Where(h.fleet(ctx, ""), func(other *app) bool {
				return !other.isFromCluster && other != h.app && other.reads(ctx)[place{c, name}] && fits(other)
			})
			apps = append(apps, slice.Without(readers, func(other *app) bool { return slices.Contains(apps, other) })...)
			if file := h.fileStandIn(c, name); len(readers) == 0 && fits(file) {
				files = append(files, file)
			}
		}
	}
	return slice.Without(apps, h.isInAnotherCluster), files
}

func (a *app) root() *app {
	if a.parent == nil {
		return a
	}
	return a.parent.root()
}

// isInAnotherCluster is true if two apps descend from two owners of one name, as each cluster's flux-system is.
func (a *app) isInAnotherCluster(other *app) bool {
	for ours := a; ours != nil && a.root() != other.root(); ours = ours.parent {
		for theirs := other; theirs != nil; theirs = theirs.parent {
			if ours.title == "" && ours.ref.Name != "" && sameOwner(ours.ref, theirs.ref) && !theirs.is(ours) {
				return true
			}
		}
	}
	return false
}

// otherReaders are the other HelmReleases that take values from a key of a ConfigMap, whoever deploys them.
func (h *fluxRelease) otherReaders(ctx context.Context, object v1alpha1.ObjectRef, key string, deployer *app) []string {
	readersAmong := func(releases []map[string]any) (names []string) {
		for _, other := range releases {
			if id := identify(other); id.name != h.ref.Name && sameNamespace(id.namespace, h.ref.Namespace) && slices.ContainsFunc(listAt(other, "spec", "valuesFrom"), func(reference any) bool {
				return textAt(reference, "kind") == object.Kind && textAt(reference, "name") == object.Name && cmp.Or(textAt(reference, "valuesKey"), "values.yaml") == key
			}) {
				names = append(names, id.Kind+" "+id.name)
			}
		}
		return names
	}
	readersIn := func(a *app) []string {
		all, _ := a.render(ctx) // A file that it reads then stands in for it.
		var documents []map[string]any
		for _, b := range all {
			documents = append(documents, asMap(b.document))
		}
		return readersAmong(documents)
	}
	live, _ := h.list(ctx, v1alpha1.ObjectRef{Group: flux.HelmRelease.Group, Kind: flux.HelmRelease.Kind, Namespace: h.ref.Namespace}, nil) // Git may show them.
	names := readersAmong(live)
	others, files := h.deployersOf(ctx, func(a *app) bool { return len(readersIn(a)) > 0 }, object.Name, "valuesFrom")
	for _, a := range slices.Concat(others, files, []*app{deployer, cmp.Or(h.parent, deployer)}) {
		names = append(names, readersIn(a)...)
	}
	return slice.SortedSet(names)
}
