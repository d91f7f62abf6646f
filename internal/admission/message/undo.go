package message

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// whatFollows says what the engine will do about a change that only got a warning.
func (c Case) whatFollows(class v1alpha1.Class) []string {
	management := c.Management
	switch {
	case c.Facts.Operation == "DELETE" && management.NeverDeletes:
		return []string{"That " + management.Owner.Kind + " never deletes what it made, so this is allowed. If it still generates this one, it will create it again."}
	case c.Facts.Operation == "DELETE" || !management.RemovesKubectlFields || !strings.HasPrefix(c.Facts.Actor.FieldManager, "kubectl"):
		return nil
	}
	changes := slice.Where(c.Changes, func(change classify.Change) bool { return change.Class == class })
	undo := management.Owner.Engine + " will undo it at its next reconcile."
	if command := c.keepCommand(changes); command != "" {
		return []string{undo + " To keep it: " + command}
	}
	return []string{undo + " To keep it, make the change with --field-manager=" + c.Management.KeptManager + " instead."}
}

// keepCommand applies the same values under the field manager that Flux leaves alone. Repeating the patch under
// that manager would not do: a patch that changes nothing claims nothing. It is empty if a value cannot be shown.
func (c Case) keepCommand(changes []classify.Change) string {
	const longest = 600 // The API server cuts warnings once they add up to 4,096 characters.
	object := c.Object
	metadata := map[string]any{"name": object.Name}
	if object.Namespace != "" {
		metadata["namespace"] = object.Namespace
	}
	manifest := map[string]any{
		"apiVersion": schema.GroupVersion{Group: object.Group, Version: object.Version}.String(), "kind": object.Kind, "metadata": metadata,
	}
	for _, change := range changes {
		inList := slices.ContainsFunc(change.Path, func(step fields.Step) bool { return step.Key != "" })
		if change.New == nil || inList || engines.IsSecretField(object, change.Path) || !change.Path.Set(manifest, change.New.Decode(), 0) {
			return ""
		}
	}
	encoded, _ := json.Marshal(manifest) // It came from JSON.
	if text := string(encoded); len(text) <= longest && text == plain.Line(text) && !credential.In("", manifest) {
		return "printf %s " + plain.ShellWord(text) + " | kubectl apply --server-side --field-manager=" + c.Management.KeptManager + " -f -"
	}
	return ""
}
