// Package config reads the guard's configuration file, which the chart renders from its values.
// charts/gitonly/values.yaml describes each setting.
package config

import "time"

// Config is the whole file.
type Config struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`

	Mode          Mode         `yaml:"mode"`
	Additions     Additions    `yaml:"additions"`
	Ignore        []IgnoreRule `yaml:"ignore"`
	ProtectedKeys []string     `yaml:"protectedKeys"`
	// Policies maps file names to Rego source.
	Policies   map[string]string `yaml:"policies"`
	Identities Identities        `yaml:"identities"`
	BreakGlass BreakGlass        `yaml:"breakGlass"`
	Audit      Audit             `yaml:"audit"`
	// NoUnlinkedHubs is the admin's word that every engine which deploys here is in this cluster, or linked.
	NoUnlinkedHubs bool `yaml:"noUnlinkedHubs,omitempty"`
	// RemoteOwners has no effect. The files of earlier releases have it.
	RemoteOwners bool   `yaml:"remoteOwners"`
	ArgoCD       ArgoCD `yaml:"argocd"`
	Flux         Flux   `yaml:"flux"`

	// ClusterName names the cluster in notifications and reports.
	ClusterName   string     `yaml:"clusterName"`
	Notifications []Receiver `yaml:"notifications"`
}

// Receiver is where notifications go. The chart checks it. The guard reports a bad one, and still starts.
type Receiver struct {
	Name string `yaml:"name"`
	// Format is json, which is the default, or slack.
	Format string `yaml:"format"`
	URL    string `yaml:"url"`
	// SecretName is a Secret in the guard's namespace, with the URL in "url" and, optionally, a signing key in "key".
	SecretName string `yaml:"secretName"`
	// Denials adds summaries of denied writes.
	Denials bool `yaml:"denials"`
}

// IgnoreRule has the shape and the meaning of an entry of Argo CD's ignoreDifferences.
type IgnoreRule struct {
	Group                 string   `yaml:"group"`
	Kind                  string   `yaml:"kind"`
	Name                  string   `yaml:"name"`
	Namespace             string   `yaml:"namespace"`
	JSONPointers          []string `yaml:"jsonPointers"`
	JQPathExpressions     []string `yaml:"jqPathExpressions"`
	ManagedFieldsManagers []string `yaml:"managedFieldsManagers"`
}

// Identities are user names, in which * matches any text, or group:NAME.
type Identities struct {
	Engines        []string `yaml:"engines"`
	Controllers    []string `yaml:"controllers"`
	People         []string `yaml:"people"`
	EmergencyGroup string   `yaml:"emergencyGroup"`
}

// BreakGlass limits windows.
type BreakGlass struct {
	MaxDuration Duration `yaml:"maxDuration"`
}

// Audit bounds the records that are kept.
type Audit struct {
	MaxAge     Age `yaml:"maxAge"`
	MaxEntries int `yaml:"maxEntries"`
	MaxWindows int `yaml:"maxWindows"`
	// MaxWindowAge applies to windows, unless MaxAge is longer.
	MaxWindowAge Age `yaml:"maxWindowAge"`
}

// ArgoCD says how Argo CD is installed.
type ArgoCD struct {
	Namespaces    []string `yaml:"namespaces"`
	TrackingLabel string   `yaml:"trackingLabel"`
}

// Flux says how Flux is installed.
type Flux struct {
	Namespaces            []string `yaml:"namespaces"`
	DefaultServiceAccount string   `yaml:"defaultServiceAccount"`
}

// Default is what an empty file means. It equals the chart's default values.
func Default() *Config {
	return &Config{
		APIVersion: "gitonly.dev/v1alpha1",
		Kind:       "Config",
		Mode:       ModeEnforce,
		Additions:  AdditionsDeny,
		ProtectedKeys: []string{
			"pod-security.kubernetes.io/*",
			"*ingress.kubernetes.io/*", "kubernetes.io/ingress.*", "ingressclass.kubernetes.io/*",
			"service.beta.kubernetes.io/*", "service.kubernetes.io/*", "cloud.google.com/*", "networking.gke.io/*", "metallb.*",
			"eks.amazonaws.com/*", "iam.amazonaws.com/*", "iam.gke.io/*", "azure.workload.identity/*",
			"*/aggregate-to-*", "autoscaling.alpha.kubernetes.io/*",
		},
		Identities: Identities{EmergencyGroup: "gitonly:emergency"},
		BreakGlass: BreakGlass{MaxDuration: Duration{4 * time.Hour}},
		Audit:      Audit{MaxAge: Age{100 * 24 * time.Hour}, MaxEntries: 10_000, MaxWindows: 1_000, MaxWindowAge: Age{397 * 24 * time.Hour}},
		ArgoCD:     ArgoCD{Namespaces: []string{"argocd", "openshift-gitops"}},
		Flux:       Flux{Namespaces: []string{"flux-system"}},
	}
}
