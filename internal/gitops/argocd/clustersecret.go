package argocd

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Invalidate Cache asks for a refresh through an annotation on a cluster's Secret. argocd-server does not patch that
// Secret: it writes all of it anew, from what it has understood of it.

func isClusterSecret(write gitops.Write) bool {
	return write.Ref.IsSecret() && write.Old.Label(keyPrefix+"secret-type") == "cluster"
}

// keepsCluster is true of a change after which Argo CD reads the same cluster from its Secret.
func keepsCluster(write gitops.Write, change fields.Change) bool {
	switch path := change.Path; {
	case path.Is("metadata", "annotations", keyPrefix+"refresh"):
		return true
	case path.Is("metadata", "annotations", "managed-by"):
		return change.Old == nil && change.New.Text() == "argocd.argoproj.io"
	case len(path) == 2 && path.Under("data"):
		return reflect.DeepEqual(clusterSetting(write.Old, path[1].Field), clusterSetting(write.New, path[1].Field))
	default:
		return false
	}
}

// clusterSetting is a key of a cluster's Secret, as Argo CD understands it.
func clusterSetting(secret *fields.Object, key string) any {
	switch text := decoded(secret.Get("data", key)); key {
	case "server":
		return strings.TrimRight(text, "/")
	case "name":
		if text == "" {
			return decoded(secret.Get("data", "server"))
		}
		return text
	case "namespaces":
		return strings.Fields(strings.ReplaceAll(text, ",", " "))
	case "clusterResources":
		return text == "true"
	case "config":
		config := map[string]any{}
		if text != "" && json.Unmarshal([]byte(text), &config) != nil {
			return text
		}
		return withoutZeros(config)
	default:
		return text
	}
}

func decoded(value *jsonview.Value) string {
	text, _ := base64.StdEncoding.DecodeString(value.Text()) // The API server has encoded it.
	return string(text)
}

// withoutZeros takes out what Go's JSON leaves out or fills in. Every value of a command's env counts, even an empty one.
func withoutZeros(config map[string]any) map[string]any {
	maps.DeleteFunc(config, func(key string, value any) bool {
		switch value := value.(type) {
		case map[string]any:
			return len(value) == 0 || key != "env" && len(withoutZeros(value)) == 0
		case []any:
			return len(value) == 0
		default:
			return value == nil || value == "" || value == false
		}
	})
	return config
}
