package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
)

// completeArgument completes a verb's one TYPE/NAME.
func completeArgument(candidates func(ctx context.Context, typed string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if len(args) > 0 {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		found := slices.DeleteFunc(candidates(ctx, typed), func(candidate string) bool { return !strings.HasPrefix(candidate, typed) })
		if len(found) > 0 && strings.HasSuffix(found[0], "/") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return slice.SortedSet(found), directive
	}
}

// completer offers what is in the cluster. A failure leaves nothing to offer.
type completer struct{ *targets.Target }

func (c completer) connectBriefly() bool {
	*c.Flags.Timeout = completionTimeout.String() // Discovery takes no context.
	return c.Connect() == nil
}

// anyObjects offers types, and then the names of the type that was typed.
func (c completer) anyObjects(ctx context.Context, typed string) []string {
	if !c.connectBriefly() {
		return nil
	}
	typeName, _, hasType := strings.Cut(typed, "/")
	if !hasType {
		return c.resourceTypes()
	}
	mapper, err := c.Flags.ToRESTMapper()
	if err != nil {
		return nil
	}
	kind, err := mapper.KindFor(schema.ParseGroupResource(typeName).WithVersion(""))
	if err != nil {
		return nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	_ = c.Client.List(ctx, &list, client.InNamespace(c.Namespace))
	var names []string
	for i := range list.Items {
		names = append(names, typeName+"/"+list.Items[i].Name)
	}
	return names
}

func (c completer) resourceTypes() []string {
	discovery, err := c.Flags.ToDiscoveryClient()
	if err != nil {
		return nil
	}
	groups, _ := discovery.ServerPreferredResources() // One broken API group does not hide the others.
	var names []string
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if slices.Contains(resource.Verbs, "patch") {
				names = append(names, resource.Name+"/")
			}
		}
	}
	return names
}

func (c completer) appNames(ctx context.Context) []string {
	if !c.connectBriefly() {
		return nil
	}
	owners, _, _ := windows.FindOwners(ctx, c.Client, annotation.App{}, c.Namespace)
	var names []string
	for _, owner := range owners {
		names = append(names, owner.Name, owner.Namespace+"/"+owner.Name)
	}
	return slice.SortedSet(names)
}

func (c completer) visibleWindows(ctx context.Context) []*windows.Window {
	if !c.connectBriefly() {
		return nil
	}
	records, err := c.Records(ctx, c.Namespace)
	if err != nil {
		return nil
	}
	return records.In(ctx, c.Client, c.Namespace)
}

func (c completer) windowNames(ctx context.Context) []string {
	var names []string
	for _, window := range c.visibleWindows(ctx) {
		names = append(names, window.Name)
	}
	return names
}

// windowObjects offers the objects that have a window, or were changed under one.
func (c completer) windowObjects(ctx context.Context, _ string) []string {
	var names []string
	for _, window := range c.visibleWindows(ctx) {
		if window.Spec.Target.Namespace == c.Namespace {
			names = append(names, window.Spec.Target.TypeAndName())
		}
		for _, change := range windows.Outstanding(window) {
			if change.Object.Namespace == c.Namespace {
				names = append(names, change.Object.TypeAndName())
			}
		}
	}
	return names
}

func (c completer) namespaceNames(ctx context.Context) []string {
	if !c.connectBriefly() {
		return nil
	}
	var namespaces metav1.PartialObjectMetadataList
	namespaces.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	if err := c.Client.List(ctx, &namespaces); err != nil {
		return nil
	}
	names := make([]string, len(namespaces.Items))
	for i := range namespaces.Items {
		names[i] = namespaces.Items[i].Name
	}
	return names
}

func (c completer) contextNames(context.Context) []string {
	config, err := c.Flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(config.Contexts))
}

func (c completer) unreviewedNames(ctx context.Context) []string {
	var list v1alpha1.BreakGlassList
	if !c.connectBriefly() || c.Client.List(ctx, &list, client.InNamespace(c.Namespace)) != nil {
		return nil
	}
	var names []string
	for i := range list.Items {
		if signoff.IsAwaited(&list.Items[i], c.Now()) {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}
