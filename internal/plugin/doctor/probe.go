package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/protocol"
)

const (
	probeCheck = "guard-not-enforcing"
	// probeMark is one that no window, ignore rule or setting excuses, and that would harm nothing if it were stored.
	probeMark = v1alpha1.Group + "/doctor-probe"
	// mostProbes bounds the search for an object that the user may patch.
	mostProbes = 50
)

// probeResult is what came of a dry run that the guard should object to. It is empty if none was made.
type probeResult struct {
	object v1alpha1.ObjectRef
	// objected is set if the guard did, and failure if the API server could not ask it.
	objected bool
	failure  error
}

// askGuardForFaults adds what only the guard can tell, such as a policy that does not compile: the plugin has no
// policy engine. The guard names such faults in its reply to a dry run on its ConfigMap.
func (g *gatherer) askGuardForFaults(ctx context.Context) {
	if !g.guard.Configured {
		return
	}
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: g.guard.Namespace, Name: g.guard.Name}}
	heard, err := g.session.DryRun(ctx, settings, protocol.FieldManager, map[string]any{})
	if err != nil && len(g.guard.Config.Policies) > 0 && len(g.guard.Faults) == 0 {
		g.addGap(gap{reason: fmt.Sprintf("the guard checks its policies in a dry run on its ConfigMap, which failed: %v", err)}, partConfigMap)
	}
	g.guard.Faults = append(g.guard.Faults, heard.Faults...)
}

func (g *gatherer) runProbe(ctx context.Context) {
	if g.guardAbsent() || slices.Contains(g.Skip, probeCheck) {
		return
	}
	reason := g.whyNotAPerson(ctx)
	if reason == "" {
		reason = g.tryProbes(ctx)
	}
	if reason != "" {
		g.addGap(gap{reason: reason}, partProbe)
	}
}

// whyNotAPerson is empty if the guard would judge the user as a person. To anyone else it does not object.
func (g *gatherer) whyNotAPerson(ctx context.Context) string {
	user, err := g.session.User(ctx)
	if err != nil {
		return err.Error()
	}
	if kind := g.directory.Identify(actor.User{Name: user.Username, Groups: user.Groups}, protocol.FieldManager, "").Kind; kind != actor.Person {
		return fmt.Sprintf("the guard lets %s pass, as it does any %s; run this as a person", user.Username, kind)
	}
	return ""
}

// tryProbes stops at the first dry run that tells something, or else says why none did.
func (g *gatherer) tryProbes(ctx context.Context) (reason string) {
	reason = "no managed object was found to try a dry run on, outside namespaces in audit mode, where the guard says nothing"
	if len(g.gaps[partObjects]) > 0 {
		reason = "none of the objects that you may list suits a dry run"
	}
	for _, ref := range g.probeTargets() {
		heard, err := g.session.DryRun(ctx, byref.Stub(ref), protocol.FieldManager, session.Annotating(map[string]any{probeMark: "dry run"}))
		switch {
		case heard.Objects:
			g.probe = probeResult{object: ref, objected: true}
			return ""
		case err == nil && len(g.gaps[partSettings])+len(g.gaps[partNamespaces]) > 0:
			return fmt.Sprintf("the guard did not object to a dry run on %s, but its mode is not known, and may be audit", ref)
		case err == nil || protocol.IsUnanswered(err):
			g.probe = probeResult{object: ref, failure: err}
			return ""
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot patch "):
			reason = fmt.Sprintf("a dry run needs the right to patch a managed object, such as %s", ref)
		default:
			reason = fmt.Sprintf("a dry run on %s: %v", ref, err)
		}
	}
	return reason
}

// probeTargets has one object of each kind in each namespace, those under enforcement first.
func (s *Snapshot) probeTargets() []v1alpha1.ObjectRef {
	var enforced, warned []v1alpha1.ObjectRef
	seen := map[[2]string]bool{}
	for _, o := range s.objects {
		place := [2]string{o.Ref.Kind, o.Ref.Namespace}
		// The validating webhook is not called for the guard's own objects, some of which have no namespace.
		if seen[place] || !o.reachesGuard || s.guard.LeavesOut(o.Ref.Group) || o.Ref.Namespace == "" || o.Ref.Namespace == s.guard.Namespace {
			continue
		}
		seen[place] = true
		switch cmp.Or(s.known.NamespaceMode(o.Ref.Namespace), s.guard.Config.Mode) {
		case config.ModeEnforce:
			enforced = append(enforced, o.Ref)
		case config.ModeWarn:
			warned = append(warned, o.Ref)
		case config.ModeAudit:
		}
	}
	targets := slices.Concat(enforced, warned)
	return targets[:min(len(targets), mostProbes)]
}
