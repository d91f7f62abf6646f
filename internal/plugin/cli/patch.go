package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

type patchOptions struct {
	responder
	git     gitFlags
	without []string
}

// patchResult is the result of propose too.
type patchResult struct {
	metav1.TypeMeta `json:",inline"`

	Items     []objectPatchResult `json:"items"`
	gitResult `json:",inline"`
}

// objectPatchResult is one object's change for Git. Where there is neither a Patch nor a Manifest, Reason says why.
type objectPatchResult struct {
	Object    v1alpha1.ObjectRef `json:"object"`
	Owner     *v1alpha1.OwnerRef `json:"owner,omitempty"`
	Sources   []v1alpha1.Source  `json:"sources"`
	Changes   []fieldResult      `json:"changes"`
	PatchType string             `json:"patchType,omitempty"`
	Patch     map[string]any     `json:"patch,omitempty"`
	Created   bool               `json:"created,omitempty"`
	Manifest  map[string]any     `json:"manifest,omitempty"`
	Reason    string             `json:"reason,omitempty"`

	// request is nil where Git has nothing to take.
	request *gitedit.Request
}

func newPatchCommand(p *plugin) *cobra.Command {
	o := &patchOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "patch [" + targetUsage + "] [--push | --write DIR [--commit]]",
		Short: "Bring a fix to Git: show the change, make it in a checkout, or push it on a new branch",
		Long: `Show the change that brings a fix to Git, with the repository and path that it belongs in.

With --write, edit the plain manifests, the Kustomize overlay or the Helm values in a checkout. Only the
changed lines differ afterwards, and a shared base is never touched. A Helm value is found by rendering
with your helm, and is written only if it gives the fix and nothing else. Objects that were created or
deleted during the window are added or removed. If any field cannot be written, none is, and you are told why.

With --push, do the same in a temporary clone, push a new branch, and print the link that opens a pull request.`,
		Example: `  kubectl gitonly patch -n shop
  kubectl gitonly patch -n shop --push
  kubectl gitonly patch -n shop --write ~/src/shop-config --commit`,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && (o.git.commit || o.git.push) && o.git.dir == "" && isFolder(args[len(args)-1]) {
				return fmt.Errorf("name the checkout with --write, as in --write %s --commit", plain.ShellWord(args[len(args)-1]))
			}
			return o.git.check(cmd)
		},
	}, o.run)
	o.addWindowFlags(cmd)
	o.addAllFlag(cmd)
	o.git.addTo(cmd)
	cmd.Flags().StringSliceVar(&o.without, "without", nil, "Leave out these objects, as `KIND/NAME`")
	return cmd
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir() && (filepath.IsAbs(name) || strings.HasPrefix(name, "."))
}

func (o *patchOptions) run(ctx context.Context) error {
	records, choices, err := o.choices(ctx)
	if err != nil {
		return err
	}
	flags := o.git.words()
	// Whoever names an object or an app wants all of its changes in Git, whichever window they came under.
	if changed := withChanges(slices.Clone(choices)); len(changed) > 1 && o.target.count() == 0 && !o.target.all {
		return o.whichOne("several windows have changes that are not in Git", records, changed, flags)
	} else if len(changed) > 0 {
		choices = changed
	}
	var changes []*v1alpha1.Change
	var why cause
	for _, c := range choices {
		changes, why.windows = append(changes, c.changes...), append(why.windows, c.window)
	}
	for _, change := range changes {
		why.fixedBy = append(why.fixedBy, change.By)
	}
	if err := o.checkOneApp(changes, flags); err != nil {
		return err
	}

	result := patchResult{TypeMeta: resultKind("PatchList"), gitResult: newGitResult()}
	if result.Items, err = o.items(ctx, records, choices, changes); err != nil {
		return err
	}
	switch {
	case len(result.Items) == 0:
		o.note("Nothing to bring to Git %s: no change is held or unsettled. %s", o.where(), o.elsewhere(records))
		why.windows = nil
	case o.git.writes():
		if result.gitResult, err = o.write(ctx, result.Items, why); err != nil {
			return err
		}
	case o.output.format == "":
		o.showPatches(result.Items)
	}
	return o.output.print(o.Out, result, why.windows...)
}

func (o *patchOptions) items(ctx context.Context, records *windows.Records, choices []choice, changes []*v1alpha1.Change) ([]objectPatchResult, error) {
	items := []objectPatchResult{}
	for _, object := range records.Objects(ctx, o.cluster, changes) {
		item, err := patchFor(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.Ref, err)
		}
		if len(item.Changes) > 0 {
			items = append(items, item)
		}
	}
	created, err := o.createdItems(ctx, choices, items)
	if err != nil {
		return nil, err
	}
	items = append(items, created...)
	for _, name := range o.without {
		isNamed := func(item objectPatchResult) bool {
			return strings.EqualFold(name, windows.TypeAndName(item.Object)) || strings.EqualFold(name, item.Object.Kind+"/"+item.Object.Name)
		}
		if !slices.ContainsFunc(items, isNamed) {
			return nil, fmt.Errorf("--without %s names none of the changed objects; write it as KIND/NAME, such as configmap/scratch", name)
		}
		items = slices.DeleteFunc(items, isNamed)
	}
	return items, nil
}

func (o *patchOptions) checkOneApp(changes []*v1alpha1.Change, flags []string) error {
	app, _ := annotation.ParseApp(o.target.app)
	var namespaces []string
	for _, change := range changes {
		if app.Is(change.Owner) && !slices.Contains(namespaces, change.Owner.Namespace) {
			namespaces = append(namespaces, change.Owner.Namespace)
		}
	}
	if len(namespaces) < 2 {
		return nil
	}
	var commands []string
	for _, namespace := range namespaces {
		commands = append(commands, o.gitonly(o.ns, o.verb, append([]string{"--app", namespace + "/" + app.Name}, flags...)...))
	}
	return whichApp(app, commands)
}

func patchFor(object *windows.Changed) (objectPatchResult, error) {
	latest := object.Latest()
	request := gitedit.Request{Object: object.Ref, Sources: latest.Sources, Edits: object.EditsSinceGit(), Delete: object.Deletion != nil}
	if latest.Owner != nil {
		request.Owner = *latest.Owner
	}
	if object.Live != nil {
		request.Live = object.Live.Object
	} else if len(request.Edits) > 0 && latest.Owner != nil && gitedit.UnfitForGit(request) == nil {
		return objectPatchResult{}, fmt.Errorf("%w\nName an object that you can read, as TYPE/NAME, to get just its patch", object.Err)
	}
	return itemFor(request)
}

// itemFor describes the edits or the deletion of an object.
func itemFor(request gitedit.Request) (item objectPatchResult, err error) {
	item = objectPatchResult{Object: request.Object, Sources: append([]v1alpha1.Source{}, request.Sources...)}
	for _, edit := range request.Edits {
		item.Changes = append(item.Changes, editResult(request.Object, edit))
	}
	if request.Delete {
		item.Changes = append(item.Changes, deletionResult(request.Object))
	}
	if request.Owner.Name == "" {
		item.Reason = "Argo CD and Flux do not manage it, so Git has no place for this"
		return item, nil
	}
	item.Owner, item.request = &request.Owner, &request
	switch unfit := gitedit.UnfitForGit(request); {
	case request.Delete:
		item.Reason = "the next sync creates it again; to keep it deleted, remove it from Git, as --write and --push do"
	case unfit != nil:
		item.Reason = unfit.Error()
	case len(request.Edits) > 0:
		item.Patch, item.PatchType, err = gitedit.Patch(request, &unstructured.Unstructured{Object: request.Live})
		// A list is patched whole in a custom resource, with items that nobody changed.
		if isHidden(item.Patch) {
			item.Patch, item.PatchType, item.Reason = nil, "", "the patch would show a URL with a password or token"
		}
	}
	return item, err
}

// showPatches prints valid YAML: all that is not a patch or a new manifest is a comment.
func (r *responder) showPatches(items []objectPatchResult) {
	for i, item := range items {
		if i > 0 {
			r.say("---")
		}
		if item.Owner != nil && !item.Created {
			r.say("# %s, managed by %s", item.Object, item.Owner)
		} else {
			r.say("# %s", item.Object)
		}
		for _, source := range item.Sources {
			r.say("# Belongs in %s", source)
		}
		for _, change := range item.Changes {
			r.say("#   %s", change.summary)
		}
		switch {
		case item.Patch != nil:
			fmt.Fprintf(r.Out, "%s", yamledit.Marshal(item.Patch))
		case item.Manifest != nil:
			fmt.Fprintf(r.Out, "%s", yamledit.Marshal(item.Manifest))
		default:
			r.say("# No patch: %s.", item.Reason)
		}
	}
	if slices.ContainsFunc(items, func(item objectPatchResult) bool { return item.Patch != nil || item.Manifest != nil }) {
		r.note("To make this change in your checkout, add --write DIR. For a pull request, add --push. Both find the values of a Helm chart.")
	}
}

func (o *patchOptions) write(ctx context.Context, items []objectPatchResult, why cause) (gitResult, error) {
	d, err := o.startDelivery(ctx, o.git)
	if err != nil {
		return gitResult{}, err
	}
	defer d.close(ctx)
	result, err := d.deliver(ctx, items, why)
	if refusals, ok := errors.AsType[gitedit.RefusedError](err); ok {
		return result, o.refused(d.refusalLines(refusals), items, refusals)
	}
	const then = "Once it is synced, status shows the changes as in Git, and you can close the window."
	switch {
	case err != nil || len(result.Files) == 0:
	case o.git.push:
		o.say("Merge it. " + then)
	case o.git.commit:
		o.say("Review and push. " + then)
	default:
		o.say("Review, commit and push. " + then)
	}
	return result, err
}

func (o *patchOptions) refused(lines []string, items []objectPatchResult, refusals gitedit.RefusedError) error {
	if len(writtenOf(items, refusals)) > 0 {
		words := slices.Concat(o.target.args, o.git.words())
		for _, flag := range [][2]string{{"--app", o.target.app}, {"--window", o.target.window}} {
			if flag[1] != "" {
				words = append(words, flag[:]...)
			}
		}
		if o.target.wholeNamespace {
			words = append(words, "--whole-namespace")
		}
		without := slices.Clone(o.without)
		for _, refusal := range refusals {
			without = append(without, windows.TypeAndName(refusal.Object))
		}
		lines = append(lines, "To write the rest:", "  "+o.gitonly(o.ns, o.verb, append(words, "--without", strings.Join(without, ","))...))
	}
	return errors.New(strings.Join(append(lines, "To see the change and make it by hand, leave out --write, --commit and --push."), "\n"))
}
