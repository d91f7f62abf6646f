package proposal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/object/fields"
)

// Edit is an object in a temporary file, which stays until it is discarded.
type Edit struct {
	File     string
	Original *unstructured.Unstructured
}

const header = "# Edit the object, save it and quit. The difference goes to Git, and the cluster is not changed.\n"

// StartEdit writes an object to a file, without what nobody edits.
func StartEdit(live *unstructured.Unstructured) (*Edit, error) {
	shown := live.DeepCopy()
	shown.SetManagedFields(nil)
	delete(shown.Object, "status")
	fields.Annotation(fields.LastApplied).Remove(shown.Object)
	content, err := yaml.Marshal(shown.Object)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "gitonly-propose-*.yaml")
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(header + string(content))
	// The managedFields name the keys of lists.
	shown.SetManagedFields(live.GetManagedFields())
	return &Edit{file.Name(), shown}, errors.Join(err, file.Close())
}

// Run opens the editor that kubectl edit would, and reads the result.
func (e *Edit) Run(ctx context.Context, streams genericiooptions.IOStreams) (*unstructured.Unstructured, error) {
	editor := cmp.Or(strings.TrimSpace(os.Getenv("KUBE_EDITOR")), strings.TrimSpace(os.Getenv("EDITOR")))
	words := []string{"sh", "-c", cmp.Or(editor, "vi") + ` "$1"`, "sh", e.File}
	if runtime.GOOS == "windows" {
		words = append(strings.Fields(cmp.Or(editor, "notepad")), e.File)
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...) //nolint:gosec // The user chose the editor, and the file's name is ours.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.In, streams.Out, streams.ErrOut
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("the editor failed (choose one with KUBE_EDITOR or EDITOR): %w", err)
	}
	objects, err := Read(e.File, nil)
	if err != nil {
		return nil, err
	}
	edited := objects[0]
	if len(objects) > 1 || edited.GroupVersionKind() != e.Original.GroupVersionKind() ||
		edited.GetName() != e.Original.GetName() || edited.GetNamespace() != e.Original.GetNamespace() {
		return nil, errors.New("the file must hold one object, with the apiVersion, kind, name and namespace that it had")
	}
	edited.SetManagedFields(e.Original.GetManagedFields())
	// A field that this plugin does not know is a typing error, unless the server knows fields that are newer.
	if hasUnknownFields(e.Original) == nil {
		return edited, hasUnknownFields(edited)
	}
	return edited, nil
}

func hasUnknownFields(object *unstructured.Unstructured) error {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return err
	}
	return k8sruntime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true)
}

// Discard removes the file.
func (e *Edit) Discard() error { return os.Remove(e.File) }
