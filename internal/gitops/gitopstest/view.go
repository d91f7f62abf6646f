// Package gitopstest lets an adapter's tests say what is known of a cluster.
package gitopstest

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// View knows some objects of one engine. Of its Owners, only Get and All may be called.
func View(engine gitops.Engine, objects ...*fields.Object) gitops.View {
	known := &owners{}
	view := gitops.View{Owners: known, Catalog: catalog.New(), Config: &config.Config{}}
	for _, object := range objects {
		view.Catalog.Add(engine.OtherKinds(), object)
		for _, kind := range engine.OwnerKinds() {
			if kind.Kind == object.Get("kind").Text() {
				known.all = append(known.all, kind.Read(object))
			}
		}
	}
	return view
}

type owners struct {
	gitops.Owners
	all []*gitops.Owner
}

func (o *owners) All() []*gitops.Owner { return o.all }

func (o *owners) Get(ref v1alpha1.OwnerRef) *gitops.Owner {
	for _, owner := range o.all {
		if owner.Ref == ref {
			return owner
		}
	}
	return nil
}
