package argocdset

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Cluster is what a cluster's Secret tells a template.
type Cluster struct {
	Name, Server, Project string
	Labels, Annotations   map[string]string
}

// SecretLabels are on every cluster's Secret.
var SecretLabels = map[string]string{"argocd.argoproj.io/secret-type": "cluster"}

const localServer = "https://kubernetes.default.svc"

type clusterGenerator struct {
	Selector metav1.LabelSelector
	Values   map[string]any
	FlatList bool
}

func (s *set) clusters(g *clusterGenerator, in scope) (rows []row, err error) {
	if g.FlatList {
		return nil, errors.New("only Argo CD can run its generator clusters with flatList")
	}
	all := s.Clusters()
	isKnown := all != nil
	if !isKnown {
		all = []Cluster{s.unknownCluster(g, in)}
	} else if g.Selector.Size() == 0 && !slices.ContainsFunc(all, func(c Cluster) bool { return c.Server == localServer }) {
		all = append(slices.Clip(all), Cluster{Name: "in-cluster", Server: localServer})
	}
	for _, cluster := range all {
		// An override needs evidence, or the one unknown cluster would get every override.
		if !mayMatch(&g.Selector, cluster.Labels, !isKnown && !in.isOverride) {
			continue
		}
		for i, item := range []map[string]any{cluster.item(), s.nextCluster(cluster).item()} {
			if s.Amend != nil && i == 0 {
				item = s.Amend(item)
			}
			r, err := s.withValues(row{s.inSyntax(item), []Item{{Values: item}}, i > 0, false}, g.Values, in)
			if err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	return rows, nil
}

func (c Cluster) item() map[string]any {
	metadata := map[string]any{}
	for place, members := range map[string]map[string]string{"labels": c.Labels, "annotations": c.Annotations} {
		for key, value := range members {
			metadata = helm.With(metadata, yamledit.Location{place, key}, value)
		}
	}
	return map[string]any{"name": c.Name, "nameNormalized": normalize(c.Name), "server": c.Server, "project": c.Project, "metadata": metadata}
}

// metadataReference matches metadata.labels.KEY, and index .metadata.labels "KEY" as JSON writes it.
var metadataReference = regexp.MustCompile(`metadata\.(labels|annotations)(?:\.([\w./-]+)|\s+\\"([^"\\]+))`)

// unknownCluster has each label and annotation that the set uses.
func (s *set) unknownCluster(g *clusterGenerator, in scope) Cluster {
	cluster := Cluster{Name: s.Unknown("name"), Server: s.Unknown("server"), Project: s.Unknown("project"), Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, match := range metadataReference.FindAllStringSubmatch(plain.JSON(s.manifest["spec"]), -1) {
		members, key := cluster.Labels, match[2]+match[3]
		if match[1] == "annotations" {
			members = cluster.Annotations
		}
		members[key] = s.Unknown("metadata." + match[1] + "." + key)
	}
	for key, value := range g.Selector.MatchLabels {
		if !in.isOverride && expand.HasUnknown(cluster.Labels[key]) {
			cluster.Labels[key] = value
		}
	}
	return cluster
}

// nextCluster is like another, but for what must differ between two clusters: its name, and else what names its app.
func (s *set) nextCluster(like Cluster) Cluster {
	name, _ := yamledit.Location{"metadata", "name"}.In(s.spec.Template)
	naming := plain.JSON(name)
	if clusterName.MatchString(naming) {
		naming = ""
	}
	changed := func(members map[string]string) map[string]string {
		members = maps.Clone(members)
		for key, value := range members {
			if value == like.Name || strings.Contains(naming, key) {
				members[key] = value + imaginedSuffix
			}
		}
		return members
	}
	return Cluster{like.Name + imaginedSuffix, like.Server + imaginedSuffix, like.Project, changed(like.Labels), changed(like.Annotations)}
}

var clusterName = regexp.MustCompile(`[{ (]\.?(name|nameNormalized|server)\b`)

// mayMatch passes a requirement on a value that is unknown only if isLenient is set. A missing one is then unknown too.
func mayMatch(written *metav1.LabelSelector, has map[string]string, isLenient bool) bool {
	requirements := slices.Clone(written.MatchExpressions)
	for key, value := range written.MatchLabels {
		requirements = append(requirements, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return !slices.ContainsFunc(requirements, func(required metav1.LabelSelectorRequirement) bool {
		value, exists := has[required.Key]
		if expand.HasUnknown(value) || !exists && isLenient {
			return !isLenient
		}
		isMet := exists && (len(required.Values) == 0 || slices.Contains(required.Values, value))
		return isMet == (required.Operator == metav1.LabelSelectorOpNotIn || required.Operator == metav1.LabelSelectorOpDoesNotExist)
	})
}
