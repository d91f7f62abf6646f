package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/proposal"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
)

// Proposal is what propose is told. Without File, the object that the target names is opened in the user's editor.
type Proposal struct {
	Options

	File, Reason string
	// App is where a new object belongs.
	App string
}

type proposer struct {
	*targets.Target
	proposal Proposal
	// writer is nil if the change is only to be shown.
	writer *writer
}

// Propose takes an edit to Git, and changes nothing in the cluster. With an error, the result is nil or says what was done all the same.
func Propose(ctx context.Context, t *targets.Target, asked Proposal) (_ *Result, err error) {
	p := &proposer{Target: t, proposal: asked}
	if asked.Writes() {
		if p.writer, err = openWriter(ctx, t.Session, asked.Options); err != nil {
			return nil, err
		}
		defer p.writer.workspace.Close(ctx)
	}
	if asked.File == "" {
		return p.proposeEdit(ctx)
	}
	objects, err := proposal.Read(asked.File, t.In)
	if err != nil {
		return nil, err
	}
	return p.propose(ctx, objects)
}

func (p *proposer) proposeEdit(ctx context.Context) (result *Result, err error) {
	ref, err := p.NamedObject()
	if err != nil {
		return nil, err
	}
	if err := gitedit.UnfitForGit(gitedit.Request{Object: ref}); err != nil {
		return nil, err
	}
	live, err := byref.Get(ctx, p.Client, ref)
	if err != nil {
		return nil, p.Explain(err, ref)
	}
	// Nobody should learn only after their edit that it has no place to go.
	origin, err := p.originWithSources(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	edit, err := proposal.StartEdit(live)
	if err != nil {
		return nil, err
	}
	edited, err := edit.Run(ctx, p.IOStreams)
	if err == nil {
		err = p.validate(ctx, edit.Original, edited)
	}
	var item Item
	if err == nil {
		item, err = editItem(edit.Original, edited, origin)
	}
	if err == nil {
		result, err = p.finish(ctx, []Item{item})
	}
	if err != nil {
		words := slices.Concat([]string{"-f", edit.File}, p.proposal.words(), session.FlagWords("--reason", p.proposal.Reason))
		return result, fmt.Errorf("%w\nYour edit is kept. To go on from it:\n  %s", err, p.Gitonly(ref.Namespace, p.Verb, words...))
	}
	return result, edit.Discard()
}

// validate has the API server check an edit, if the user may ask it to.
func (p *proposer) validate(ctx context.Context, original, edited *unstructured.Unstructured) error {
	ctx, _ = session.Listen(ctx, false)
	err := p.Client.Patch(ctx, edited.DeepCopy(), client.MergeFrom(original), client.DryRunAll, client.FieldOwner(protocol.AsksForOrigin), client.FieldValidation("Strict"))
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return err
	}
	return nil
}

func (p *proposer) propose(ctx context.Context, objects []*unstructured.Unstructured) (*Result, error) {
	var items []Item
	var fresh []*unstructured.Unstructured
	for _, object := range objects {
		if isNamespaced, err := p.Client.IsObjectNamespaced(object); err != nil {
			return nil, err
		} else if isNamespaced && object.GetNamespace() == "" {
			object.SetNamespace(p.Namespace)
		}
		ref := byref.RefTo(object)
		live, err := byref.Get(ctx, p.Client, ref)
		if apierrors.IsNotFound(err) {
			fresh = append(fresh, object)
			continue
		}
		if err == nil {
			err = proposal.CheckFresh(live, object)
		}
		if err == nil && len(proposal.Edits(live, object)) > 0 {
			var item Item
			item, err = p.proposedItem(ctx, live, object)
			items = append(items, item)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
	}
	for _, object := range fresh {
		origin, err := p.originForNew(ctx, byref.RefTo(object), items)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", byref.RefTo(object), err)
		}
		object.SetUID("")
		items = append(items, creationItem(byref.RefTo(object), object, origin, nil))
	}
	// An older kubectl scale sends its dry run to the scale subresource, and then prints the object as it was.
	if _, isScalable, _ := unstructured.NestedInt64(objects[0].Object, "spec", "replicas"); isScalable && len(items) == 0 {
		ref := byref.RefTo(objects[0])
		return nil, fmt.Errorf("this is what the cluster has already. If it came from kubectl scale, whose older versions leave the new count out, pipe in this:\n  %s",
			p.Kubectl(ref.Namespace, "patch", ref.TypeAndName(), "--type=merge", "-p", `{"spec":{"replicas":COUNT}}`, "--dry-run=server", "-o", "yaml"))
	}
	return p.finish(ctx, items)
}

func (p *proposer) proposedItem(ctx context.Context, live, proposed *unstructured.Unstructured) (Item, error) {
	ref := byref.RefTo(live)
	if err := gitedit.UnfitForGit(gitedit.Request{Object: ref}); err != nil {
		return Item{}, err
	}
	origin, err := p.originWithSources(ctx, ref)
	if err == nil {
		err = p.validate(ctx, live, proposed)
	}
	if err != nil {
		return Item{}, err
	}
	return editItem(live, proposed, origin)
}

func (p *proposer) originForNew(ctx context.Context, ref v1alpha1.ObjectRef, items []Item) (*protocol.Origin, error) {
	if origin := referrerOf(ref, items); origin != nil && p.proposal.App == "" {
		return origin, nil
	}
	app, _ := annotation.ParseApp(p.proposal.App)
	origin, err := originIn(ctx, p.Session, cmp.Or(ref.Namespace, p.Namespace), app)
	if err != nil {
		return nil, err
	}
	return origin, p.checkPlace(origin)
}

func (p *proposer) originWithSources(ctx context.Context, ref v1alpha1.ObjectRef) (*protocol.Origin, error) {
	origin, err := originOf(ctx, p.Session, ref)
	if err != nil {
		return nil, err
	} else if origin == nil {
		return nil, errors.New("Argo CD and Flux do not manage it, so Git has no place for a change; make it with kubectl") //nolint:staticcheck // Argo CD is a name.
	}
	return origin, p.checkPlace(origin)
}

// checkPlace asks for a repository from someone who may only read the object, and so cannot learn it from the cluster.
func (p *proposer) checkPlace(origin *protocol.Origin) error {
	isKnown := len(origin.Sources) > 0 && (len(origin.Ancestors) > 0 || !slices.ContainsFunc(origin.Sources, gitedit.LacksURL))
	if p.writer == nil || isKnown || origin.Owner.Name == "" || p.proposal.Dir != "" || p.proposal.Repo != "" {
		return nil
	}
	return fmt.Errorf("you may not read where %s deploys from, nor try a change to ask the guard. Name its repository with --repo URL, or a checkout with --write DIR", origin.Owner)
}

func (p *proposer) finish(ctx context.Context, items []Item) (_ *Result, err error) {
	result := newResult(slice.Where(items, func(item Item) bool { return len(item.Changes) > 0 }))
	if len(result.Items) == 0 || p.writer == nil {
		return result, nil
	}
	if len(writtenOf(result.Items, nil)) == 0 {
		return nil, fmt.Errorf("%s: %s", result.Items[0].Object, result.Items[0].Reason)
	}
	result.Delivery, err = p.writer.deliver(ctx, result.Items, cause{reason: p.proposal.Reason})
	if refusals, ok := errors.AsType[gitedit.RefusedError](err); ok {
		return nil, errors.New(strings.Join(p.writer.refusalLines(refusals), "\n"))
	}
	return result, err
}
