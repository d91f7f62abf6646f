package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/plain"
)

// fieldManager starts with "kubectl", so that the guard and Flux see these writes as a person's.
const fieldManager = "kubectl-gitonly"

// responder is what the verbs of an emergency share.
type responder struct {
	*plugin
	output resultOutput
	target targetFlags

	verb     string
	ns       string
	cluster  client.Client
	warnings guardWarnings
	// warnedOf are the windows whose missing parts the user has been told of.
	warnedOf []types.UID
	// handmade lists each namespace once. It is nil until it is needed.
	handmade *handmade.Finder
}

// command completes a verb's definition, and connects before running it.
func (r *responder) command(cmd *cobra.Command, run func(context.Context) error) *cobra.Command {
	r.verb = cmd.Name()
	r.output.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r.target.args = args
		if err := errors.Join(r.output.check(), r.target.check()); err != nil {
			return err
		}
		if err := r.connect(); err != nil {
			return err
		}
		return run(cmd.Context())
	}
	return cmd
}

func (r *responder) connect() (err error) {
	if r.ns, err = r.namespace(); err != nil {
		return err
	}
	r.flags.WrapConfigFn = r.warnings.intercept(r.flags.WrapConfigFn)
	cluster, err := r.client()
	if err != nil {
		return err
	}
	r.cluster = client.WithFieldOwner(cluster, fieldManager)
	return nil
}

// records reads the windows that the user can see from a namespace, or from all if that is empty.
func (r *responder) records(ctx context.Context, namespace string) (*windows.Records, error) {
	records, err := windows.Read(ctx, r.cluster, namespace)
	switch {
	case err == nil:
		r.warnOfMissingParts(records)
		return records, nil
	case !apierrors.IsForbidden(err):
		return nil, err
	case namespace == "":
		return nil, errors.New("you may not see the windows of the whole cluster. Name your namespace with -n")
	default:
		return nil, fmt.Errorf("you are not a responder in namespace %s. If that is the wrong namespace, use -n. Otherwise an admin can run:\n  %s",
			namespace, plain.ResponderBinding(cmp.Or(r.whoAmI(ctx), "YOU"), namespace))
	}
}

// warnOfMissingParts warns once for each window, however often the records are read.
func (r *responder) warnOfMissingParts(records *windows.Records) {
	for _, window := range records.Windows {
		if missing := parts.Missing(window); missing != "" && !slices.Contains(r.warnedOf, window.UID) {
			r.warnedOf = append(r.warnedOf, window.UID)
			fmt.Fprintln(r.ErrOut, "Warning:", plain.Line(missing)+".")
		}
	}
}

// reread replaces a window with its record as it is now.
func (r *responder) reread(ctx context.Context, window *windows.Window) error {
	var latest windows.Window
	if err := r.cluster.Get(ctx, client.ObjectKeyFromObject(window), &latest); err != nil {
		return err
	}
	*window = latest
	return parts.Complete(ctx, r.cluster, window)
}

// annotate sets annotations on exactly this object, not on one that has taken its name. Nil removes one.
func (r *responder) annotate(ctx context.Context, object *unstructured.Unstructured, annotations map[string]any) error {
	return r.patchMetadata(ctx, object, map[string]any{"uid": object.GetUID(), "annotations": annotations})
}

func (r *responder) patchMetadata(ctx context.Context, object *unstructured.Unstructured, metadata map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return err
	}
	return r.explain(r.cluster.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)), windows.RefTo(object))
}

var guardDenial = regexp.MustCompile(`^admission webhook "\w+\.gitonly\.dev" denied the request:\s*`)

// explain rewords an error about the object that carries a window, with what to do instead.
func (r *responder) explain(err error, object v1alpha1.ObjectRef) error {
	switch {
	case err == nil:
		return nil
	case guardDenial.MatchString(err.Error()):
		return errors.New(refusalText(err))
	case isGuardDown(err):
		return fmt.Errorf("no guard answered, so nothing changed. While it is down, hand edits are refused, and so are syncs that would undo a fix.\n"+
			"Members of the emergency group (by default gitonly:emergency) can still write. To look at the guard:\n  %s\nThe API server said: %w",
			r.kubectl("", "get", "pods", "-A", "-l", "app.kubernetes.io/name=gitonly"), err)
	case apierrors.IsNotFound(err) && object.Namespace != "":
		return fmt.Errorf("there is no %s. If that is the wrong namespace, use -n", object)
	default:
		return err
	}
}

func isGuardDown(err error) bool {
	return strings.Contains(err.Error(), `failed calling webhook "`+v1alpha1.ValidatingWebhook)
}

// refusalText drops the API server's preamble from the guard's denials.
func refusalText(err error) string { return guardDenial.ReplaceAllString(err.Error(), "") }

// kubectl writes a command to paste, which reaches the same cluster as the same user.
func (r *responder) kubectl(namespace string, words ...string) string {
	command := append([]string{"kubectl"}, words...)
	for _, flag := range [][2]string{{"--kubeconfig", *r.flags.KubeConfig}, {"--context", *r.flags.Context}, {"--as", *r.flags.Impersonate}, {"-n", namespace}} {
		if flag[1] != "" {
			command = append(command, flag[:]...)
		}
	}
	for i, word := range command {
		command[i] = plain.ShellWord(word)
	}
	return strings.Join(command, " ")
}

func (r *responder) gitonly(namespace, verb string, words ...string) string {
	return r.kubectl(namespace, append([]string{"gitonly", verb}, words...)...)
}

// say prints one line for a person. Under -o it moves aside, to standard error.
func (r *responder) say(format string, args ...any) {
	out := r.Out
	if r.output.format != "" {
		out = r.ErrOut
	}
	fmt.Fprintln(out, plain.Line(fmt.Sprintf(format, args...)))
}

// note prints one line that is never part of the result.
func (r *responder) note(format string, args ...any) {
	fmt.Fprintln(r.ErrOut, plain.Line(fmt.Sprintf(format, args...)))
}

// agrees asks a question on the terminal. The answer is no unless it is y or yes.
func (r *responder) agrees(question string) bool {
	fmt.Fprint(r.ErrOut, question+" [y/N] ")
	answer, _ := bufio.NewReader(r.In).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
