package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
)

type signOffOptions struct {
	responder
	comment, ticket string
}

// signOffResult is the review that was added.
type signOffResult struct {
	metav1.TypeMeta `json:",inline"`
	v1alpha1.Review `json:",inline"`

	Window windowResult `json:"window"`
}

func newSignOffCommand(p *plugin) *cobra.Command {
	o := &signOffOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "sign-off --window NAME --comment TEXT",
		Short: "Record that you have reviewed a window that has ended",
		Long: `Record that you have reviewed a window that has ended.

It needs the role gitonly-reviewer. The guard stamps who you are and when, and refuses anyone who opened
or extended the window, or wrote under it. A sign-off cannot be changed or taken back.`,
		Example: `  kubectl gitonly audit -n shop --unreviewed
  kubectl gitonly sign-off -n shop --window deployment-checkout-1a2b3c4d --comment 'Matches the incident log' --ticket CHG-88`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           func(*cobra.Command, []string) error { return o.check() },
	}, o.run)
	cmd.Flags().StringVar(&o.target.window, "window", "", "The window, as NAME or NAMESPACE/NAME. Required")
	cmd.Flags().StringVar(&o.comment, "comment", "", "What you checked, for the record. Required")
	cmd.Flags().StringVar(&o.ticket, "ticket", "", "The review's ticket, as an id or a URL")
	completeFlag(cmd, "window", o.unreviewedNames)
	completeFlag(cmd, "comment", oneOf())
	completeFlag(cmd, "ticket", oneOf())
	return cmd
}

func (o *signOffOptions) check() error {
	if o.target.window = strings.TrimSpace(o.target.window); o.target.window == "" {
		return errors.New("say which window, with --window NAME. To list them: " + o.gitonly("", "audit", "-A", "--unreviewed"))
	}
	// Concealed here too, so that a pasted credential stays out of the API server's audit log.
	o.comment, o.ticket = credential.Redact(strings.TrimSpace(o.comment)), annotation.CleanTicket(o.ticket)
	return errors.Join(signoff.CheckComment(o.comment), annotation.CheckTicket(o.ticket))
}

func (o *signOffOptions) run(ctx context.Context) error {
	// "kubectl get -o name" and this plugin's -o name put the kind before the name.
	key := client.ObjectKey{Namespace: o.ns, Name: strings.TrimPrefix(o.target.window, "breakglass."+v1alpha1.Group+"/")}
	if namespace, name, isQualified := strings.Cut(key.Name, "/"); isQualified {
		key = client.ObjectKey{Namespace: namespace, Name: name}
	}
	var window *windows.Window
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		window = &windows.Window{}
		if err := o.cluster.Get(ctx, key, window); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(window.DeepCopy(), client.MergeFromWithOptimisticLock{})
		window.Status.Reviews = append(window.Status.Reviews, v1alpha1.Review{Comment: o.comment, Ticket: o.ticket})
		return o.cluster.Patch(ctx, window, patch)
	})
	if err != nil {
		return o.explainRefusal(err, key)
	}
	reviews := window.Status.Reviews
	if len(reviews) == 0 || reviews[len(reviews)-1].At == nil {
		return errors.New("the sign-off was not stamped, so it does not count: this cluster's gitonly is too old for sign-offs, or is not installed")
	}

	if err := parts.Complete(ctx, o.cluster, window); err != nil {
		return fmt.Errorf("the window is signed off, but cannot be shown: %w", err)
	}
	o.warnOfMissingParts(&windows.Records{Windows: []*windows.Window{window}})

	review := reviews[len(reviews)-1]
	o.say("%s has signed off the window that %s opened on %s.", review.By, window.Opening().By, subjectOf(window))
	if outstanding := window.Outstanding(); outstanding > 0 {
		o.say("%d of its changes are still neither in Git nor undone: see %s", outstanding, o.gitonly(key.Namespace, "status"))
	}
	result := signOffResult{TypeMeta: resultKind("SignOff"), Review: review, Window: newWindowResult(&windows.Records{Now: time.Now()}, window)}
	return o.output.print(o.Out, result, window)
}

func (o *signOffOptions) explainRefusal(err error, key client.ObjectKey) error {
	switch text := err.Error(); {
	case meta.IsNoMatchError(err):
		return windows.ErrNotInstalled
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no window %s in namespace %s. To list them with their namespaces: %s",
			key.Name, key.Namespace, o.gitonly("", "audit", "-A", "--unreviewed"))
	case guardDenial.MatchString(text):
		return errors.New(refusalText(err))
	case strings.Contains(text, "failed calling webhook"), strings.Contains(text, "the guard must stamp it"):
		return fmt.Errorf("no guard answered, so nothing was signed off. Try again when it is back.\nThe API server said: %w", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you are not a reviewer in namespace %s. An admin can run:\n  %s", key.Namespace,
			o.kubectl(key.Namespace, "create", "rolebinding", "gitonly-reviewer", "--clusterrole=gitonly-reviewer", "--user=YOU"))
	default:
		return err
	}
}

func (o *signOffOptions) unreviewedNames(ctx context.Context) []string {
	*o.flags.Timeout = completionTimeout.String()
	var list v1alpha1.BreakGlassList
	if o.connect() != nil || o.cluster.List(ctx, &list, client.InNamespace(o.ns)) != nil {
		return nil
	}
	var names []string
	for i := range list.Items {
		if signoff.IsAwaited(&list.Items[i], time.Now()) {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}
