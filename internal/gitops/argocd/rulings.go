package argocd

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// requestAnnotations ask Argo CD for something, or are its notes to itself.
var requestAnnotations = []string{
	keyPrefix + "refresh", keyPrefix + "hydrate", keyPrefix + "application-set-refresh", "notified.notifications.argoproj.io",
}

// Rule implements gitops.Engine.
func (Engine) Rule(write gitops.Write, change fields.Change, declared bool) (gitops.Ruling, bool) {
	object := write.Ref
	isOwner := object.Group == group && (object.Kind == kindApplication || object.Kind == kindApplicationSet)
	key, _ := change.Path.MetadataKey()
	switch {
	case len(change.Path) == 0:
		// argocd-server does not start unless it can create this.
		isFirstPassword := object.IsSecret() && object.Name == "argocd-initial-admin-secret"
		return gitops.Routine, change.New != nil && isFirstPassword && isServerIn(object.Namespace, write.User)
	case isOwner && change.Path.Under("operation"):
		return ruleOnOperation(write), true
	case isOwner:
		return gitops.Routine, slices.Contains(requestAnnotations, key) || onlyRespelled(change)
	case object.Group == group && object.Kind == kindProject:
		return gitops.Routine, isProjectToken(change.Path) || onlyRespelled(change)
	case object.Group == group && object.Kind == "Rollout":
		return gitops.Routine, change.Path.Is("spec", "restartAt") || change.Path.Is("spec", "paused") && !declared
	case isClusterSecret(write):
		return gitops.Routine, keepsCluster(write, change)
	case object.Group == "" && object.Kind == "Secret" && object.Name == "argocd-secret":
		// argocd-server does not start unless it can store its signing key and certificate here.
		return gitops.Routine, change.Path.Under("data") && !declared && isServerIn(object.Namespace, write.User)
	default:
		return gitops.Ruling{}, false
	}
}

// isProjectToken is true of spec.roles[NAME].jwtTokens, where `argocd proj role` notes the tokens that it has issued.
func isProjectToken(path fields.Path) bool {
	return len(path) >= 4 && path.Under("spec", "roles") && path[3].Field == "jwtTokens"
}

// isServerIn reports whether a user is the argocd-server of a namespace, which charts name after their release.
func isServerIn(namespace, user string) bool {
	return strings.HasPrefix(user, gitops.Account(namespace, "")) && strings.HasSuffix(user, "-server")
}

// ruleOnOperation tells a plain sync from one that deploys something other than the Application's sources.
func ruleOnOperation(write gitops.Write) gitops.Ruling {
	operation := write.New.Get("operation")
	ruling := gitops.Ruling{Class: v1alpha1.ClassRoutine, Transient: true, InitiatedBy: operation.Get("initiatedBy", "username").Text()}
	sync, spec, status := operation.Get("sync"), write.Old.Get("spec"), write.Old.Get("status")
	sameSources := func(other *jsonview.Value) bool {
		return slices.EqualFunc(sourceValues(sync), sourceValues(other), sameSource)
	}
	switch {
	case len(sync.Get("manifests").Members()) > 0:
		ruling.Class = v1alpha1.ClassDeclared
	case len(sourceValues(sync)) == 0 || sameSources(spec) || spec.Get("sourceHydrator") != nil && sameSources(status.Get("sync", "comparedTo")):
		if !atCurrentRevision(sync, spec, status) {
			ruling.Class = v1alpha1.ClassNote
		}
	case slices.ContainsFunc(slices.Collect(status.Get("history").Items()), sameSources):
		ruling.Class = v1alpha1.ClassNote // a rollback
	case slices.EqualFunc(sourceValues(sync), sourceValues(spec), sameButForRevision):
		ruling.Class = v1alpha1.ClassNote
	default:
		ruling.Class = v1alpha1.ClassDeclared
	}
	return ruling
}

func sourceValues(holder *jsonview.Value) []*jsonview.Value {
	if sources := slices.Collect(holder.Get("sources").Items()); len(sources) > 0 {
		return sources
	}
	if source := holder.Get("source"); !isZero(source) {
		return []*jsonview.Value{source}
	}
	return nil
}

func sameSource(a, b *jsonview.Value) bool {
	return sameButForRevision(a, b) && a.Get("targetRevision").Text() == b.Get("targetRevision").Text()
}

func sameButForRevision(a, b *jsonview.Value) bool {
	return !slices.ContainsFunc(fields.Diff(fields.NewObject(a), fields.NewObject(b)), func(change fields.Change) bool {
		return !change.Path.Is("targetRevision") && !onlyRespelled(change)
	})
}

// atCurrentRevision accepts the revisions that the sources name, and the commits that they were last resolved to.
func atCurrentRevision(sync, spec, status *jsonview.Value) bool {
	current := append(status.Get("sync", "revisions").Texts(), status.Get("sync", "revision").Text(), "")
	for _, source := range sourceValues(spec) {
		current = append(current, targetRevisionOf(source))
	}
	asked := append(sync.Get("revisions").Texts(), sync.Get("revision").Text())
	return !slices.ContainsFunc(asked, func(revision string) bool { return !slices.Contains(current, revision) })
}

// zeroMatters names the fields in which a zero value differs from none.
var zeroMatters = []string{"metadata", "valuesObject", "templatePatch", "generators", "enabled", "automated", "managedNamespaceMetadata", "orphanedResources"}

// onlyRespelled reports whether a change swaps a zero value for none. argocd-server does that to the whole
// spec when it stores a sync request.
func onlyRespelled(change fields.Change) bool {
	if len(change.Path) == 0 || !isZero(change.Old) || !isZero(change.New) {
		return false
	}
	// Within automated, only enabled defaults to true.
	if parent := change.Path[:len(change.Path)-1]; parent.Is("spec", "syncPolicy", "automated") {
		return change.Path[len(parent)].Field != "enabled"
	}
	return !slices.ContainsFunc(zeroMatters, func(name string) bool {
		return slices.Contains(change.Path, fields.Step{Field: name}) || strings.Contains(change.Old.Raw()+change.New.Raw(), `"`+name+`"`)
	})
}

func isZero(value *jsonview.Value) bool {
	for item := range value.Items() {
		if !isZero(item) {
			return false
		}
	}
	return value.IsObject() || value.IsList() || slices.Contains([]string{"", `""`, "false", "0"}, value.Raw())
}
