package ownership

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// The mark of an unknown owner may be an old app's leftover. But no engine writes to a leftover, so such a write shows a hub,
// also if nobody has named its identity. Flux sends one for every object of a Kustomization, as a dry run, each time it reconciles.

// OwnerOnHub is the owner for which an update with that field manager is made, unless an owner that is known here can explain it.
func (c Cluster) OwnerOnHub(write gitops.Write, fieldManager string) *v1alpha1.OwnerRef {
	// An update comes again, so it need not be judged while a mirror may be missing.
	trusted := slice.Where(engines.All, func(engine gitops.Engine) bool {
		return engine.Role(fieldManager).WritesGit() && c.linkTrouble(engine) == ""
	})
	return c.unexplainedOwner(write, trusted, func(engine gitops.Engine, named v1alpha1.OwnerRef) bool {
		// An app here lists another's leftover only once it has taken that over.
		return !slices.ContainsFunc(engine.Claims(c.View, write.Subject), func(old gitops.Claim) bool { return old.Owner == named })
	})
}

// CreatedForHub is OwnerOnHub for a create. byEngine says that the user passes as an engine, whose apps list a new object only later.
func (c Cluster) CreatedForHub(write gitops.Write, fieldManager string, byEngine bool) *v1alpha1.OwnerRef {
	// An app may come and go while its link is down. Only the end of a namespace would then end the sign.
	writers := slice.Where(engines.All, func(engine gitops.Engine) bool {
		return engine.Role(fieldManager).WritesGit() && (write.Ref.Namespace != "" || c.linkTrouble(engine) == "")
	})
	if !byEngine {
		c.SeesHub = func() bool { return true }
	}
	// No HelmRelease lists the CRDs of its chart.
	return c.unexplainedOwner(write, writers, func(gitops.Engine, v1alpha1.OwnerRef) bool { return byEngine || catalog.CRDs.Is(write.Ref) })
}

// UnnamedCreator is an owner with no name, for what an engine creates without a mark: a CRD, or the Secret of a Helm release.
// It is nil if an owner here has that.
func (c Cluster) UnnamedCreator(write gitops.Write) *v1alpha1.OwnerRef {
	_, isRevision := gitops.ReleaseIn(write.Ref, write.New)
	writers := writersOf(write.New)
	if !isRevision && !catalog.CRDs.Is(write.Ref) || len(writers) != 1 || len(write.New.Managers()) != 1 {
		return nil
	}
	isMarked := len(writers[0].Engine.Claims(c.View, gitops.Subject{Ref: write.Ref, Old: write.New})) > 0
	if isNamed, _ := c.ownsRelease(write.Ref); isNamed || isMarked || len(c.Owners.Listing(catalog.KeyOf(write.Ref))) > 0 {
		return nil
	}
	return &v1alpha1.OwnerRef{Engine: writers[0].Engine.Name(), Kind: writers[0].Kind}
}

// MayBeLinked reports whether a create may be that of a linked hub's app whose mirror has not come.
func (c Cluster) MayBeLinked(writer v1alpha1.HubWriter) bool {
	return slices.Contains(c.HubIdentities(), writer.User) || c.linkTrouble(engines.KindOf(writer.Owner).Engine) != ""
}

// unexplainedOwner is one that the written object's mark names. An owner here of that name explains it, if it may yet come to list the object.
func (c Cluster) unexplainedOwner(write gitops.Write, writers []gitops.Engine, mayListLater func(gitops.Engine, v1alpha1.OwnerRef) bool) *v1alpha1.OwnerRef {
	for _, engine := range writers {
		for _, claim := range engine.Claims(c.View, gitops.Subject{Ref: write.Ref, Old: write.New}) {
			if claim.Fault != nil || claim.Doubtful || claim.Hook || c.isListed(claim.Owner, write.Ref) {
				continue
			}
			owner := c.cachedOwner(claim, write.Ref)
			if owner == nil && !c.wasHere(claim, c.Now) || owner != nil && owner.Omits(write.Ref) && !mayListLater(engine, claim.Owner) {
				return &claim.Owner
			}
		}
	}
	return nil
}

// ownsRelease tells whether any owner names the Helm release of which an object is a revision, and whether one has installed it.
func (c Cluster) ownsRelease(revision v1alpha1.ObjectRef) (named, installed bool) {
	if !revision.IsSecret() {
		return false, false
	}
	for _, owner := range c.Owners.All() {
		if releaser, releases := owner.Kind.Engine.(gitops.Releaser); releases && releaser.ReleaseOf(owner).HasRevision(revision) {
			named, installed = true, installed || releaser.HasReleased(owner)
		}
	}
	return named, installed
}

// IsObsolete reports whether a writer has turned out to be no hub with no link, or no longer shows one.
func (c Cluster) IsObsolete(writer v1alpha1.HubWriter) bool {
	owner := c.namedBy(writer.Owner, writer.Object)
	switch {
	case writer.Until != nil && c.Now.After(writer.Until.Time):
		return true
	case c.isListed(writer.Owner, writer.Object):
		return true
	// No owner lists a release or a hook.
	case writer.Owner.Name == "":
		_, isInstalled := c.ownsRelease(writer.Object)
		return isInstalled || c.isImpersonated(writer.User) || slices.Contains(c.HubIdentities(), writer.User)
	case writer.MayBeLinked:
		return IsMirrored(owner)
	default:
		impersonates := owner != nil && c.treatment(owner.Kind, gitops.Subject{Ref: writer.Object, Old: fields.NewObject(nil)}, owner).Impersonates(writer.User)
		return impersonates || slices.Contains(c.HubIdentities(), writer.User)
	}
}

// isListed reports whether the owner that an object's mark names has it in Git, or any owner that deploys here.
func (c Cluster) isListed(marked v1alpha1.OwnerRef, object v1alpha1.ObjectRef) bool {
	return c.namedBy(marked, object).Lists(object).InGit() || len(c.Owners.Listing(catalog.KeyOf(object))) > 0
}

// hubWriterFor is one that may have objects in a CRD or a Namespace, or nil.
func (c Cluster) hubWriterFor(container v1alpha1.ObjectRef) *v1alpha1.HubWriter {
	namespace, writers := container.HomeNamespace(), c.Roster().HubWriters
	for i, writer := range writers {
		if namespace == "" || writer.CountsIn(namespace) {
			return &writers[i]
		}
	}
	return nil
}

// hasHubWriter reports whether an engine seems to write from a hub with no link: in a namespace, or else outside of all.
func (c Cluster) hasHubWriter(engine gitops.Engine, namespace string) bool {
	return !c.Config.NoUnlinkedHubs && slices.ContainsFunc(c.Roster().HubWriters, func(writer v1alpha1.HubWriter) bool {
		return writer.Owner.Engine == engine.Name() && writer.CountsIn(namespace)
	})
}
