package incident

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Extend adds time to the open windows that a target names. With an error, it returns those that it has extended so far.
func Extend(ctx context.Context, t *targets.Target, more Request) (all Openings, err error) {
	records, open, err := t.OpenWindows(ctx, session.FlagWords("--for", more.For, "--reason", more.Reason)...)
	if err != nil {
		return nil, err
	}
	ends := make([]time.Time, len(open))
	for i, window := range open {
		if ends[i], err = more.Until(window.EndsAt()); err != nil {
			return nil, fmt.Errorf("the window is already %s, which %s would not extend", windows.StateOf(window, records.Now), more.For)
		}
	}
	objects, err := carriers(ctx, t, open...)
	if err != nil {
		return nil, err
	}
	for i, object := range objects {
		opened, err := request(ctx, t.Session, object, map[string]any{
			v1alpha1.AnnotationBreakGlass:       timetext.Format(ends[i]),
			v1alpha1.AnnotationBreakGlassReason: cmp.Or(credential.Redact(strings.TrimSpace(more.Reason)), windows.LatestGrant(open[i]).Reason),
		})
		if err != nil {
			return all, err
		}
		all = append(all, opened)
	}
	awaitExtensionOnHub(ctx, t.Session, all)
	return all, nil
}

// carriers reads the objects that have the annotations of some windows, if the user may write to them all.
func carriers(ctx context.Context, t *targets.Target, open ...*windows.Window) ([]*unstructured.Unstructured, error) {
	var rights []session.Right
	for _, window := range open {
		rights = append(rights, session.ToEdit(window.Spec.Target))
	}
	if err := t.Need(ctx, rights...); err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, window := range open {
		target := window.Spec.Target
		object, err := byref.Get(ctx, t.Client, target)
		if apierrors.IsNotFound(err) || err == nil && object.GetUID() != target.UID {
			return nil, fmt.Errorf("%s was deleted after its window opened, so there is nothing to %s. The record ends by itself at %s",
				target, t.Verb, timetext.Clock(window.EndsAt(), t.Now()))
		} else if err != nil {
			return nil, t.Explain(err, target)
		}
		objects = append(objects, object)
	}
	return objects, nil
}
