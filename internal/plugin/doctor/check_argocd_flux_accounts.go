package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
)

const (
	argoCDController = "argocd-application-controller"
	argoCDServer     = "argocd-server"
)

// enginesIn knows Argo CD's programs by their command, since they share an image, and Flux's by their image.
func enginesIn(kind string, object metav1.Object, pod *corev1.PodSpec) []workload {
	var found []workload
	for _, container := range pod.Containers {
		var program string
		// The program may follow a wrapper, such as entrypoint.sh.
		words := slices.Concat(container.Command, container.Args)
		for _, word := range words[:min(len(words), 2)] {
			if name := path.Base(word); slices.Contains([]string{argoCDController, "argocd-applicationset-controller", argoCDServer}, name) {
				program = name
			}
		}
		// Other projects have a helm-controller too.
		isFlux := strings.Contains(container.Image, "flux") || object.GetLabels()["app.kubernetes.io/part-of"] == "flux"
		if name, _ := splitImage(container.Image); name == "kustomize-controller" || name == "helm-controller" && isFlux {
			program = name
		}
		if program != "" {
			found = append(found, workload{
				ref:     v1alpha1.ObjectRef{Group: "apps", Version: "v1", Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
				program: program, account: gitops.Account(object.GetNamespace(), cmp.Or(pod.ServiceAccountName, "default")), container: container,
			})
		}
	}
	return found
}

func splitImage(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}

func (w workload) isArgoCD() bool { return strings.HasPrefix(w.program, "argocd-") }

// recognisedBy reports whether a controller counts as an engine, and the UI as a person.
func (w workload) recognisedBy(directory *actor.Directory) bool {
	user := userNamed(w.account)
	user.Extra = map[string][]string{actor.PodExtra: {w.ref.Name}}
	kind := directory.Identify(user, "", "").Kind
	if w.program == argoCDServer {
		return kind == actor.Person
	}
	return kind == actor.Engine
}

// engineIdentity gives every finding the same values, which fix them all.
func engineIdentity(_ context.Context, s *Snapshot) []Finding {
	settings, suggested := s.guard.Config, values{}
	var findings []Finding
	for _, w := range s.workloads {
		if w.recognisedBy(s.directory) {
			continue
		}
		inNamespace := *settings
		inNamespace.ArgoCD.Namespaces, inNamespace.Flux.Namespaces = []string{w.ref.Namespace}, []string{w.ref.Namespace}
		hasStockName := w.recognisedBy(actor.NewDirectory(&inNamespace))
		if w.isArgoCD() {
			// The guard reads argocd-cm only in these, whatever the accounts are called.
			suggested.add("argocd.namespaces", settings.ArgoCD.Namespaces, w.ref.Namespace)
		} else if hasStockName {
			suggested.add("flux.namespaces", settings.Flux.Namespaces, w.ref.Namespace)
		}
		harm := "an engine. Its syncs would undo fixes that a window holds"
		if w.program == argoCDServer {
			harm = "a UI. People's edits through it would pass"
		}
		switch {
		case hasStockName:
		case w.program == argoCDServer:
			suggested.add("identities.people", settings.Identities.People, w.account)
		default:
			suggested.add("identities.engines", settings.Identities.Engines, w.account)
		}
		findings = append(findings, about(w.ref, Fix{}, "runs %s as %s, which the guard does not know as %s.", w.program, w.account, harm))
	}
	for i := range findings {
		findings[i].Fix = Fix{
			Advice: "If you trust these workloads, set these values. No entry of identities.people may match a controller, nor one of identities.engines or controllers the UI.",
			Values: suggested.yaml(),
		}
	}
	return findings
}

func fluxDefaultAccount(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, w := range s.workloads {
		account := flagValue(slices.Concat(w.container.Command, w.container.Args), "--default-service-account")
		if w.isArgoCD() || account == "" || account == s.guard.Config.Flux.DefaultServiceAccount {
			continue
		}
		// One value cannot name the accounts of two controllers, but a pattern among the identities can.
		if s.directory.Identify(userNamed(gitops.Account("any-namespace", account)), "", "").Kind == actor.Engine {
			continue
		}
		suggested := values{"flux.defaultServiceAccount": account}
		findings = append(findings, about(w.ref, Fix{Advice: "Name that account in the chart's values.", Values: suggested.yaml()},
			"applies as each tenant's account %q, which the guard does not know as Flux. Its syncs would be denied.", account))
	}
	return findings
}

func flagValue(words []string, flag string) (value string) {
	for i, word := range words {
		if text, ok := strings.CutPrefix(word, flag+"="); ok {
			value = text
		} else if word == flag && i+1 < len(words) {
			value = words[i+1]
		}
	}
	return value
}
