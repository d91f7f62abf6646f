package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// handManagers are the tools with which people have set fields that the engine will not take away.
func (o object) handManagers() []fields.Manager {
	if o.Old == nil {
		return nil
	}
	return slice.Without(o.Old.Managers(), func(manager fields.Manager) bool {
		byHand := fields.IsHandTool(manager.Name) || fields.IsConsole(manager.Name) || engines.IsKeptManager(manager.Name) ||
			o.management.Kind.Engine.Role(manager.Name) == gitops.UI
		return !byHand || manager.Subresource != "" || o.management.RemovesKubectlFields && strings.HasPrefix(manager.Name, "kubectl")
	})
}

func addedByHand(ctx context.Context, s *Snapshot) []Finding {
	isAddition := func(_ fields.Path, class v1alpha1.Class) bool { return class == v1alpha1.ClassAdded }
	var findings []Finding
	for _, o := range s.objects {
		if added := s.setByHand(ctx, o, isAddition); len(added) > 0 {
			findings = append(findings, about(o.Ref, Fix{
				Advice:  fmt.Sprintf("Declare what must stay %s. Remove the rest, which the guard allows:", inGit(o.management)),
				Command: kubectl(o.Ref.Namespace, "edit", o.Ref.TypeAndName()),
			}, "has fields that are not in Git, and that %s does not see: %s.", o.management.Owner.Engine, some(added)))
		}
	}
	return findings
}

// setByHand names the wanted fields that Git does not have. It leaves out those that a window still covers.
func (s *Snapshot) setByHand(ctx context.Context, o object, wanted func(fields.Path, v1alpha1.Class) bool) (added []string) {
	managers := o.handManagers()
	if len(managers) == 0 {
		return nil
	}
	inspector, recorded, seen := s.inspect(o), explain.ChangesOn(s.records, o.Ref), map[string]bool{}
	for _, manager := range managers {
		paths := slices.Collect(manager.Without(fields.Manager{}))
		// Whoever created an object, before the engine adopted it, is credited with the server's defaults too.
		created := isCreator(manager.Name) && slices.ContainsFunc(paths, func(path fields.Path) bool { return inspector.InGit(path) == explain.Yes })
		for _, path := range paths {
			path = addedItem(inspector, path)
			if seen[path.ID()] || o.Old.At(path) == nil || inspector.InGit(path) != explain.No || created && mayBeDefault(path) || isOutstanding(recorded, path) {
				continue
			}
			seen[path.ID()] = true
			if field, judged := inspector.Field(ctx, path); judged && wanted(path, field.Class) {
				added = append(added, fmt.Sprintf("%s (%s)", path, manager.Name))
			}
		}
	}
	return added
}

func isCreator(manager string) bool {
	return slices.Contains([]string{"kubectl-client-side-apply", "kubectl-create", "kubectl-expose", "helm"}, strings.ToLower(manager))
}

// mayBeDefault is false of list items, data keys and switches among the labels and annotations, which the server does not make up.
func mayBeDefault(path fields.Path) bool {
	return !isSwitchKey(path) && path[len(path)-1].Key == "" && !path.Under("data") && !path.Under("binaryData")
}

// addedItem widens a field to the list item that it came with, so that a sidecar is one addition.
func addedItem(inspector *explain.Inspector, path fields.Path) fields.Path {
	for i, step := range path {
		if step.Key != "" && inspector.InGit(path[:i+1]) == explain.No {
			return path[:i+1]
		}
	}
	return path
}

func isOutstanding(recorded []*v1alpha1.Change, path fields.Path) bool {
	return slices.ContainsFunc(recorded, func(change *v1alpha1.Change) bool {
		changed, err := fields.ParseSteps(change.Steps)
		return err == nil && !change.Outcome.Settled() && changed.Overlaps(path)
	})
}

func unsettledWindows(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, window := range s.records.Windows {
		var left []string
		for _, change := range windows.Outstanding(window) {
			if s.records.Holder(change, nil) == nil {
				left = append(left, strings.TrimSpace(change.Object.String()+" "+change.Path))
			}
		}
		if len(left) == 0 || window.OpenAt(s.records.Now) {
			continue
		}
		record := v1alpha1.ObjectRef{Group: v1alpha1.Group, Version: v1alpha1.GroupVersion.Version, Kind: "BreakGlass", Namespace: window.Namespace, Name: window.Name}
		findings = append(findings, about(record, Fix{
			Advice:  "Bring the changes to Git with this, or undo them with revert in place of patch.",
			Command: kubectl(window.Namespace, "gitonly", "patch", "--window", window.Name),
		}, "by %s ended at %s, and left changes that are neither in Git nor undone: %s.", window.Opening().By, timetext.Format(window.EndsAt()), some(left)))
	}
	return findings
}
