// Package handmade finds the objects that people made by hand. No webhook sees a create, so it looks at what is in
// the cluster now, with the rights of whoever asks. Start reading at Finder.Scan.
package handmade

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// Finder reads only metadata.
type Finder struct {
	Cluster   client.Reader
	Discovery discovery.ServerResourcesInterface
	// ForGuard asks for no Secrets, and lists one kind at a time. The API server's flow control charges a list as many
	// requests, so a few at once can use up the share that the guard has in common with the engines.
	ForGuard bool
	// MayLag reads from the API server's cache, which costs far less than reading from etcd.
	MayLag bool
	// Failed names the resources that In could not list, for another reason than the user's rights.
	Failed []string

	listed map[string][]Object
}

// During lists what was created by hand in a window's namespaces while it was open, and what is Unsigned.
// Who created it is not known.
func (f *Finder) During(ctx context.Context, window *v1alpha1.BreakGlass) ([]Object, error) {
	var created []Object
	for _, namespace := range f.Namespaces(ctx, window) {
		objects, err := f.In(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if (object.ByHand || object.Unsigned) && object.CreatedDuring(window) && object.Ref.UID != window.Spec.Target.UID {
				created = append(created, object)
			}
		}
	}
	return created, nil
}

// Created is During, as a record has it.
func (f *Finder) Created(ctx context.Context, window *v1alpha1.BreakGlass) ([]v1alpha1.CreatedObject, error) {
	objects, err := f.During(ctx, window)
	var created []v1alpha1.CreatedObject
	for _, object := range objects {
		created = append(created, v1alpha1.CreatedObject{Object: object.Ref, At: metav1.NewTime(object.CreatedAt), Unconfirmed: object.Unsigned})
	}
	return created, err
}

// In lists all that the user may list in a namespace. It scans each namespace once.
func (f *Finder) In(ctx context.Context, namespace string) ([]Object, error) {
	if objects, done := f.listed[namespace]; done {
		return objects, nil
	}
	var objects []Object
	unread, err := f.Scan(ctx, byMarks(), Scope{Namespaces: []string{namespace}}, func(seen Seen) { objects = append(objects, seen.Object) })
	if err != nil {
		return nil, err
	}
	for _, missed := range unread {
		if !missed.Forbidden && missed.Kind != "" {
			f.Failed = append(f.Failed, missed.Resource)
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.Ref.String(), b.Ref.String()) })
	if f.listed == nil {
		f.listed = map[string][]Object{}
	}
	f.listed[namespace] = objects
	return objects, nil
}

// byMarks knows no owner, so it goes by an object's own marks.
var byMarks = sync.OnceValue(func() ownership.Cluster { return ownership.New(catalog.New(), config.Default(), nil) })

// IsMark reports whether a label or annotation ties an object to an engine.
func IsMark(key string) bool { return byMarks().Mark(nil, key) == gitops.Tracking }
