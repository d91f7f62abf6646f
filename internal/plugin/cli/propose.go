package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/proposal"
)

type proposeOptions struct {
	responder
	git          gitFlags
	file, reason string
	app          string

	delivery *delivery
}

func newProposeCommand(p *plugin) *cobra.Command {
	o := &proposeOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "propose (TYPE/NAME | -f FILE) [--push | --write DIR] [--reason WHY]",
		Short: "Turn a kubectl edit into a pull request, and change nothing in the cluster",
		Long: `Turn a kubectl edit into a pull request, and change nothing in the cluster.

With TYPE/NAME, the object opens in your editor. With -f, it is the output of any kubectl command with
--dry-run=server -o yaml. What differs from the live object goes to Git as it does with patch. It
needs no window, and only the right to read the object.`,
		Example: `  kubectl set image deployment/checkout -n shop app=checkout:2.8.1 --dry-run=server -o yaml |
    kubectl gitonly propose -f - --push --reason 'Fix the totals'
  kubectl gitonly propose deployment/checkout -n shop --push --reason 'Raise the memory limit'`,
		PreRunE:           o.check,
		ValidArgsFunction: completeArgument(o.anyObjects),
	}, o.run)
	o.git.addTo(cmd)
	cmd.Flags().StringVarP(&o.file, "filename", "f", "", "The objects as they should be, or - for standard input")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why, for the commit message")
	cmd.Flags().StringVar(&o.app, "app", "", "The app that a new object belongs to, where its namespace has several")
	return cmd
}

func (o *proposeOptions) check(cmd *cobra.Command, args []string) error {
	switch o.reason = strings.TrimSpace(o.reason); {
	case (o.file == "") == (len(args) == 0):
		return errors.New("name one object to edit, as TYPE/NAME, or give the output of kubectl ... --dry-run=server -o yaml with -f -")
	case (o.git.commit || o.git.push) && o.reason == "":
		return errors.New("say why with --reason, for the commit message")
	default:
		return o.git.check(cmd)
	}
}

func (o *proposeOptions) run(ctx context.Context) (err error) {
	if o.git.writes() {
		if o.delivery, err = o.startDelivery(ctx, o.git); err != nil {
			return err
		}
		defer o.delivery.close(ctx)
	}
	if o.file != "" {
		objects, err := proposal.Read(o.file, o.In)
		if err != nil {
			return err
		}
		return o.propose(ctx, objects)
	}
	return o.proposeEdit(ctx)
}

func (o *proposeOptions) proposeEdit(ctx context.Context) error {
	ref, err := o.namedObject()
	if err != nil {
		return err
	}
	if err := gitedit.UnfitForGit(gitedit.Request{Object: ref}); err != nil {
		return err
	}
	live, err := windows.Get(ctx, o.cluster, ref)
	if err != nil {
		return o.explain(err, ref)
	}
	// Nobody should learn only after their edit that it has no place to go.
	origin, err := o.originWithSources(ctx, ref)
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	edit, err := proposal.StartEdit(live)
	if err != nil {
		return err
	}
	edited, err := edit.Run(ctx, o.IOStreams)
	if err == nil {
		err = o.validate(ctx, edit.Original, edited)
	}
	var item objectPatchResult
	if err == nil {
		item, err = editItem(edit.Original, edited, origin)
	}
	if err == nil {
		err = o.finish(ctx, []objectPatchResult{item})
	}
	if err != nil {
		words := append([]string{"-f", edit.File}, o.git.words()...)
		if o.reason != "" {
			words = append(words, "--reason", o.reason)
		}
		return fmt.Errorf("%w\nYour edit is kept. To go on from it:\n  %s", err, o.gitonly(ref.Namespace, o.verb, words...))
	}
	return edit.Discard()
}

// validate has the API server check an edit, if the user may ask it to.
func (o *proposeOptions) validate(ctx context.Context, original, edited *unstructured.Unstructured) error {
	dryRunner, _, err := o.dryRunner()
	if err != nil {
		return err
	}
	if err := dryRunner.Patch(ctx, edited.DeepCopy(), client.MergeFrom(original), client.FieldValidation("Strict")); apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return err
	}
	return nil
}

func (o *proposeOptions) propose(ctx context.Context, objects []*unstructured.Unstructured) error {
	var items []objectPatchResult
	var fresh []*unstructured.Unstructured
	for _, object := range objects {
		if isNamespaced, err := o.cluster.IsObjectNamespaced(object); err != nil {
			return err
		} else if isNamespaced && object.GetNamespace() == "" {
			object.SetNamespace(o.ns)
		}
		ref := windows.RefTo(object)
		live, err := windows.Get(ctx, o.cluster, ref)
		if apierrors.IsNotFound(err) {
			fresh = append(fresh, object)
			continue
		}
		if err == nil {
			err = proposal.CheckFresh(live, object)
		}
		if err == nil && len(proposal.Edits(live, object)) > 0 {
			var item objectPatchResult
			item, err = o.proposedItem(ctx, live, object)
			items = append(items, item)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	for _, object := range fresh {
		origin, err := o.originForNew(ctx, windows.RefTo(object), items)
		if err != nil {
			return fmt.Errorf("%s: %w", windows.RefTo(object), err)
		}
		object.SetUID("")
		items = append(items, creationItem(windows.RefTo(object), object, origin, nil))
	}
	// An older kubectl scale sends its dry run to the scale subresource, and then prints the object as it was.
	if _, isScalable, _ := unstructured.NestedInt64(objects[0].Object, "spec", "replicas"); isScalable && len(items) == 0 {
		ref := windows.RefTo(objects[0])
		return fmt.Errorf("this is what the cluster has already. If it came from kubectl scale, whose older versions leave the new count out, pipe in this:\n  %s",
			o.kubectl(ref.Namespace, "patch", windows.TypeAndName(ref), "--type=merge", "-p", `{"spec":{"replicas":COUNT}}`, "--dry-run=server", "-o", "yaml"))
	}
	return o.finish(ctx, items)
}

func (o *proposeOptions) proposedItem(ctx context.Context, live, proposed *unstructured.Unstructured) (objectPatchResult, error) {
	ref := windows.RefTo(live)
	if err := gitedit.UnfitForGit(gitedit.Request{Object: ref}); err != nil {
		return objectPatchResult{}, err
	}
	origin, err := o.originWithSources(ctx, ref)
	if err == nil {
		err = o.validate(ctx, live, proposed)
	}
	if err != nil {
		return objectPatchResult{}, err
	}
	return editItem(live, proposed, origin)
}

func editItem(live, proposed *unstructured.Unstructured, origin *message.Origin) (objectPatchResult, error) {
	return itemFor(gitedit.Request{
		Object: windows.RefTo(live), Owner: origin.Owner, Sources: origin.Sources, Live: proposed.Object, Edits: proposal.Edits(live, proposed),
	})
}

func (o *proposeOptions) originForNew(ctx context.Context, ref v1alpha1.ObjectRef, items []objectPatchResult) (*message.Origin, error) {
	if origin := referrerOf(ref, items); origin != nil && o.app == "" {
		return origin, nil
	}
	finder, err := o.finder()
	if err != nil {
		return nil, err
	}
	app, _ := annotation.ParseApp(o.app)
	origin, err := o.originIn(ctx, finder, cmp.Or(ref.Namespace, o.ns), app)
	if err != nil {
		return nil, err
	}
	return origin, o.completeSources(ctx, origin)
}

func (o *proposeOptions) originWithSources(ctx context.Context, ref v1alpha1.ObjectRef) (*message.Origin, error) {
	origin, err := o.originOf(ctx, ref)
	if err != nil {
		return nil, err
	} else if origin == nil {
		return nil, errors.New("Argo CD and Flux do not manage it, so Git has no place for a change; make it with kubectl") //nolint:staticcheck // Argo CD is a name.
	}
	return origin, o.completeSources(ctx, origin)
}

// completeSources looks in Git for what someone who may only read the object cannot learn from the cluster.
func (o *proposeOptions) completeSources(ctx context.Context, origin *message.Origin) error {
	// Where a Flux source cannot be read, its kind and name stand in for its URL.
	isUnknown := func(source v1alpha1.Source) bool { return strings.Contains(source.URL, "Repository ") }
	if o.delivery == nil || len(origin.Sources) > 0 && !slices.ContainsFunc(origin.Sources, isUnknown) {
		return nil
	}
	if o.git.dir == "" && o.git.repo == "" {
		return fmt.Errorf("you may not read where %s deploys from, nor try a change to ask the guard. Name its repository with --repo URL, or a checkout with --write DIR", origin.Owner)
	}
	dir, err := o.delivery.workspace.Checkout(ctx, v1alpha1.Source{})
	if o.delivery.progress.clear(); err != nil {
		return err
	}
	declared, err := gitedit.SourcesIn(dir, origin.Owner)
	switch {
	case err != nil:
		return err
	case len(declared) > 0:
		origin.Sources = declared
	case len(origin.Sources) > 0:
		origin.Sources[0].URL = ""
	default:
		// The one manifest in the whole repository that declares the object will do.
		origin.Sources = []v1alpha1.Source{{Path: "."}}
	}
	return nil
}

func (o *proposeOptions) finish(ctx context.Context, items []objectPatchResult) (err error) {
	result := patchResult{resultKind("PatchList"), slices.DeleteFunc(append([]objectPatchResult{}, items...), func(item objectPatchResult) bool { return len(item.Changes) == 0 }), newGitResult()}
	switch {
	case len(result.Items) == 0:
		o.note("Nothing to propose: this is what the cluster has already.")
	case o.delivery != nil:
		if !slices.ContainsFunc(result.Items, func(item objectPatchResult) bool { return item.request != nil }) {
			return fmt.Errorf("%s: %s", result.Items[0].Object, result.Items[0].Reason)
		}
		result.gitResult, err = o.delivery.deliver(ctx, result.Items, cause{reason: o.reason})
		if refusals, ok := errors.AsType[gitedit.RefusedError](err); ok {
			return errors.New(strings.Join(o.delivery.refusalLines(refusals), "\n"))
		} else if err != nil {
			return err
		}
	case o.output.format == "":
		o.showPatches(result.Items)
	}
	return o.output.print(o.Out, result)
}
