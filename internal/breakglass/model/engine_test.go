package model

import (
	"maps"
	"time"

	"gitonly.dev/gitonly/internal/object/fields"
)

type mode string

const (
	clientSide     mode = "Argo CD, client-side"
	serverSide     mode = "Argo CD, server-side"
	serverSideDiff mode = "Argo CD, server-side diff"
	flux           mode = "Flux"
)

func (m mode) manager() string {
	if m == flux {
		return "kustomize-controller"
	}
	return "argocd-controller"
}

func (m mode) user() string {
	if m == flux {
		return "system:serviceaccount:flux-system:kustomize-controller"
	}
	return "system:serviceaccount:argocd:argocd-application-controller"
}

func (m mode) operation() string {
	if m == clientSide {
		return "Update"
	}
	return "Apply"
}

// engine is an engine with its repository.
type engine struct {
	*cluster

	git map[string]string
	// commit is Git's head, and applied the last one that was applied whole.
	commit, applied string
}

// desired is the engine's write of what Git has.
func (g *engine) desired() version {
	next := g.stored.clone()
	for key, value := range g.git {
		// An apply shares a field whose value it leaves, while a patch does not mention it.
		if next.data[key] != value {
			delete(next.byHand, key)
		}
		if next.data[key] != value || g.mode != clientSide {
			next.data[key], next.byEngine[key] = value, true
		}
	}
	if g.mode == clientSide {
		next.annotations[fields.LastApplied] = g.encode(g.manifest(g.git)).Raw()
	}
	if !maps.Equal(next.data, g.stored.data) || !maps.Equal(next.byEngine, g.stored.byEngine) {
		next.engineWroteAt = g.now
	}
	return next
}

// differs compares Git with the cluster as the engine does, and reports false if its dry run is refused.
func (g *engine) differs(refused bool) (differs, compared bool) {
	if g.mode == clientSide || g.mode == serverSide {
		return !maps.Equal(g.git, g.stored.data), true
	}
	planned, _ := g.send(write{byEngine: true, dryRun: true, next: g.desired()})
	return !maps.Equal(planned.data, g.stored.data), !refused
}

// sync is one reconciliation. With force it applies even if nothing differs, as a manual sync does.
func (g *engine) sync(refused, force bool) {
	g.report(running)
	differs, compared := g.differs(refused)
	if compared && (differs || force) {
		g.send(write{byEngine: true, refused: refused, next: g.desired()})
	}
	if refused {
		g.report(failed)
		return
	}
	g.applied = g.commit
	if differs, _ = g.differs(false); differs {
		g.report(outOfSync)
	} else {
		g.report(synced)
	}
}

type progress int

const (
	running progress = iota
	failed
	outOfSync
	synced
)

func (g *engine) report(state progress) {
	now := g.now.Format(time.RFC3339)
	if g.mode == flux {
		ready := map[progress]string{running: "Unknown", failed: "False", outOfSync: "True", synced: "True"}[state]
		g.setOwner(object{
			"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": object{"namespace": "flux-system", "name": "shop"},
			"status": object{
				"lastAttemptedRevision": g.commit, "lastAppliedRevision": g.applied,
				"conditions": []any{object{"type": "Ready", "status": ready, "lastTransitionTime": now}},
				"inventory":  object{"entries": []any{object{"id": "shop_settings__" + g.ref.Kind}}},
			},
		})
		return
	}
	status := map[progress]string{running: "OutOfSync", failed: "OutOfSync", outOfSync: "OutOfSync", synced: "Synced"}[state]
	phase := map[progress]string{running: "Running", failed: "Failed", outOfSync: "Succeeded", synced: "Succeeded"}[state]
	app := object{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": object{"namespace": "argocd", "name": "shop"},
		"spec": object{"destination": object{"server": "https://kubernetes.default.svc"}},
		"status": object{
			"reconciledAt": now, "sync": object{"status": status, "revision": g.commit}, "operationState": object{"phase": phase},
			"resources": []any{object{"kind": g.ref.Kind, "namespace": "shop", "name": "settings", "status": status}},
		},
	}
	if state == running {
		app["operation"] = object{"sync": object{"revision": g.commit}}
	}
	g.setOwner(app)
}
