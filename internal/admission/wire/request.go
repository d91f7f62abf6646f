// Package wire reads and answers AdmissionReviews. It reads in place, since decoding both objects
// would cost more than all the rest of a verdict.
package wire

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

const apiVersion = "admission.k8s.io/v1"

// The operations that the guard judges.
const (
	Create = "CREATE"
	Update = "UPDATE"
	Delete = "DELETE"
)

// Request is the request of an AdmissionReview.
type Request struct {
	UID         string
	Operation   string
	Subresource string
	DryRun      bool
	User        actor.User
	// FieldManager is the one in the options, which many clients leave out.
	FieldManager string
	// Object has the kind Scale in a write through that subresource.
	Object v1alpha1.ObjectRef
	// Old has no value in a create, and Object then has no name. New has no value in a deletion.
	Old, New *fields.Object
}

// Parse reads an AdmissionReview. Its errors never quote the objects.
func Parse(body string) (*Request, error) {
	review, err := jsonview.Parse(body)
	if err != nil {
		return nil, fmt.Errorf("reading the review: %w", err)
	}
	if review.Get("apiVersion").Text() != apiVersion || review.Get("kind").Text() != "AdmissionReview" {
		return nil, errors.New("the body is not an " + apiVersion + " AdmissionReview")
	}
	in := review.Get("request")
	request := &Request{
		UID:          in.Get("uid").Text(),
		Operation:    in.Get("operation").Text(),
		Subresource:  in.Get("subResource").Text(),
		DryRun:       in.Get("dryRun").IsTrue(),
		User:         userOf(in.Get("userInfo")),
		FieldManager: in.Get("options", "fieldManager").Text(),
		Old:          fields.NewObject(in.Get("oldObject")),
		New:          fields.NewObject(in.Get("object")),
	}
	// The deletion of a collection has no name of its own, and a Namespace is given as its own namespace.
	metadata := request.Old.Get("metadata")
	request.Object = v1alpha1.ObjectRef{
		Group:     in.Get("resource", "group").Text(),
		Version:   in.Get("resource", "version").Text(),
		Resource:  in.Get("resource", "resource").Text(),
		Kind:      in.Get("kind", "kind").Text(),
		Namespace: metadata.Get("namespace").Text(),
		Name:      metadata.Get("name").Text(),
		UID:       types.UID(metadata.Get("uid").Text()),
	}
	return request, request.check()
}

// Judged reports whether the request changes a stored object, and so has one to be judged by.
func (r *Request) Judged() bool { return r.Operation == Update || r.Operation == Delete }

// Detached is a copy that outlives the request's body.
func (r *Request) Detached() *Request {
	detached := *r
	detached.Old, detached.New = r.Old.Detached(), r.New.Detached()
	return &detached
}

func (r *Request) check() error {
	var missing string
	switch {
	case r.UID == "":
		missing = "uid"
	case r.Operation == "":
		missing = "operation"
	case !r.Judged():
		return nil
	case r.User.Name == "":
		missing = "userInfo.username"
	case r.Object.Kind == "":
		missing = "kind.kind"
	case r.Object.Name == "":
		missing = "oldObject.metadata.name"
	case r.Operation == Update && !r.New.IsObject():
		missing = "object"
	default:
		return nil
	}
	return fmt.Errorf("the review has no request.%s", missing)
}

func userOf(info *jsonview.Value) actor.User {
	user := actor.User{Name: info.Get("username").Text(), UID: info.Get("uid").Text(), Groups: info.Get("groups").Texts()}
	if extras := info.Get("extra").Members(); len(extras) > 0 {
		user.Extra = make(map[string][]string, len(extras))
		for i := range extras {
			user.Extra[extras[i].Key] = extras[i].Value().Texts()
		}
	}
	return user
}
