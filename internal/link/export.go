package link

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// largestCopy leaves room for the rest of a Mirror, below etcd's limit.
const largestCopy = 1 << 20

// exported is what the link keeps of an owner that deploys to another cluster.
type exported struct {
	destination gitops.Destination
	// marked is the owner as its marks name it.
	marked v1alpha1.OwnerRef
	copy   string
	// gist changes only with what an unwatched mirror must show.
	gist string
}

func exportOf(owner *gitops.Owner) *exported {
	if owner == nil {
		return nil
	}
	export, _ := owner.Exported.(*exported)
	return export
}

// exportingKinds are the engines' kinds. Each owner's digest has its copy, so that no whole owner stays in memory.
func exportingKinds(hasher *handedit.Hasher) []catalog.Kind {
	hide := func(text string) string { return hasher.Encode(nil, text, true) }
	kinds := ownership.EngineKinds()
	for i, listed := range kinds {
		kind, _ := engines.AsOwner(v1alpha1.ObjectRef{Group: listed.Group, Kind: listed.Kind})
		if kind == nil || kind.Remote == nil {
			continue
		}
		kinds[i].Digest = func(object *fields.Object) any {
			owner := kind.Read(object)
			if destination := kind.DestinationOf(object); destination != (gitops.Destination{}) {
				owner.Exported = export(kind, object, destination, hide)
			}
			return owner
		}
	}
	return kinds
}

func export(kind *gitops.OwnerKind, object *fields.Object, destination gitops.Destination, hide func(string) string) *exported {
	reflected := kind.Remote.Reflect(object, hide, false)
	e := &exported{destination: destination, marked: gitops.MarkedAs(kind, object), copy: plain.JSON(reflected), gist: digest(plain.JSON(kind.Remote.Reflect(object, hide, true)))}
	if len(e.copy) > largestCopy {
		// With no status, the spoke goes by marks and proves nothing.
		delete(reflected, "status")
		e.copy = plain.JSON(reflected)
	}
	return e
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// objectName starts with words for people, and ends with what makes it unique. It also fits a label.
func objectName(words string, identity ...any) string {
	return strings.TrimLeft(plain.ObjectName(words, 40)+"-"+digest(identity...), "-")
}
