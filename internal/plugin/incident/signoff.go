package incident

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/protocol"
)

// SignedOff is the result of sign-off: the review that was added.
type SignedOff struct {
	metav1.TypeMeta `json:",inline"`
	v1alpha1.Review `json:",inline"`

	Window results.Window `json:"window"`
}

// SignOff adds a review to the window that a target names.
func SignOff(ctx context.Context, t *targets.Target, review v1alpha1.Review) (*SignedOff, error) {
	// "kubectl get -o name" and this plugin's -o name put the kind before the name.
	key := client.ObjectKey{Namespace: t.Namespace, Name: strings.TrimPrefix(t.WindowName, "breakglass."+v1alpha1.Group+"/")}
	if namespace, name, isQualified := strings.Cut(key.Name, "/"); isQualified {
		key = client.ObjectKey{Namespace: namespace, Name: name}
	}
	var window *windows.Window
	listening, heard := session.Listen(ctx, true)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		window = &windows.Window{}
		if err := t.Client.Get(ctx, key, window); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(window.DeepCopy(), client.MergeFromWithOptimisticLock{})
		window.Status.Reviews = append(window.Status.Reviews, review)
		return t.Client.Patch(listening, window, patch)
	})
	if err != nil {
		return nil, whyNotSignedOff(ctx, t.Session, err, key, heard.Answered)
	}
	reviews := window.Status.Reviews
	if len(reviews) == 0 || reviews[len(reviews)-1].At == nil {
		return nil, fmt.Errorf("no guard stamped the sign-off, so it does not count. To look at the guard:\n  %s", t.Gitonly("", "doctor"))
	}
	if err := parts.Complete(ctx, t.Client, window); err != nil {
		return nil, fmt.Errorf("the window is signed off, but cannot be shown: %w", err)
	}
	t.WarnOfMissingParts(window)
	return &SignedOff{results.Kind("SignOff"), reviews[len(reviews)-1], results.NewWindow(&windows.Records{Now: t.Now()}, window)}, nil
}

func whyNotSignedOff(ctx context.Context, s *session.Session, err error, key client.ObjectKey, guardAnswered bool) error {
	toReview := session.OnWindows(v1alpha1.VerbReview, key.Namespace)
	toReview.Verbs = append(toReview.Verbs, "get", "patch")
	switch refusal := protocol.RefusalIn(err); {
	case meta.IsNoMatchError(err):
		return windows.ErrNotInstalled
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no window %s in namespace %s. To list them with their namespaces: %s",
			key.Name, key.Namespace, s.Gitonly("", "audit", "-A", "--unreviewed"))
	case refusal != nil:
		return refusal
	case apierrors.IsForbidden(err) && !s.May(ctx, toReview):
		return fmt.Errorf("you are not a reviewer in namespace %s. An admin can run:\n  %s", key.Namespace,
			s.Kubectl(key.Namespace, "create", "rolebinding", "gitonly-reviewer", "--clusterrole=gitonly-reviewer", "--user=YOU"))
	case protocol.IsUnanswered(err), apierrors.IsForbidden(err) && !guardAnswered: // The chart's policy refuses a sign-off with no stamp.
		return fmt.Errorf("no guard answered, so nothing was signed off. Try again when it is back.\nThe API server said: %w", err)
	default:
		return err
	}
}
