package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

type extendOptions struct {
	responder
	length, reason string
}

func newExtendCommand(p *plugin) *cobra.Command {
	o := &extendOptions{responder: responder{plugin: p}}
	cmd := o.command(&cobra.Command{
		Use:   "extend [" + targetUsage + "]",
		Short: "Keep a window open for longer",
		Long: `Keep a window open for longer. A duration is added to the time that is left.

A window's whole length is limited, by default to 4h.`,
		Example: `  # Thirty minutes more for the one open window in the namespace
  kubectl gitonly extend -n shop --for 30m`,
		PreRunE: func(*cobra.Command, []string) error { _, err := parseFor(o.length, time.Now()); return err },
	}, o.run)
	o.addWindowFlags(cmd)
	o.addAllFlag(cmd)
	cmd.Flags().StringVar(&o.length, "for", "30m", "How much longer: 30m, 1h30m, '45 min', or the new end as a time with an offset")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why, for the record. By default, the reason so far")
	completeFlag(cmd, "for", oneOf("15m", "30m", "1h", "2h"))
	completeFlag(cmd, "reason", oneOf())
	return cmd
}

func (o *extendOptions) run(ctx context.Context) error {
	flags := []string{"--for", o.length}
	if o.reason != "" {
		flags = append(flags, "--reason", o.reason)
	}
	records, open, err := o.openWindows(ctx, flags...)
	if err != nil {
		return err
	}
	ends := make([]time.Time, len(open))
	for i, window := range open {
		if ends[i], err = annotation.ParseUntil(o.length, window.EndsAt()); err != nil {
			return fmt.Errorf("the window is already %s, which %s would not extend", standing(window, records.Now), o.length)
		}
	}
	objects, err := o.carriers(ctx, open...)
	if err != nil {
		return err
	}
	result := newWindowList()
	for i, object := range objects {
		records, window, err := o.request(ctx, object, map[string]any{
			v1alpha1.AnnotationBreakGlass:       timetext.Format(ends[i]),
			v1alpha1.AnnotationBreakGlassReason: cmp.Or(credential.Redact(strings.TrimSpace(o.reason)), latestGrant(open[i]).Reason),
		})
		if err != nil || window == nil {
			return err
		}
		o.say("The window on %s is now %s.", subjectOf(window), standing(window, records.Now))
		result.Items = append(result.Items, newWindowResult(records, window))
	}
	if o.target.all {
		return o.output.print(o.Out, result, open...)
	}
	return o.output.print(o.Out, result.Items[0], open...)
}

// carriers reads the objects that have the annotations of some windows, if the user may write to them all.
func (r *responder) carriers(ctx context.Context, open ...*windows.Window) ([]*unstructured.Unstructured, error) {
	var rights []right
	for _, window := range open {
		rights = append(rights, toEdit(window.Spec.Target))
	}
	if err := r.need(ctx, rights...); err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, window := range open {
		target := window.Spec.Target
		object, err := windows.Get(ctx, r.cluster, target)
		if apierrors.IsNotFound(err) || err == nil && object.GetUID() != target.UID {
			return nil, fmt.Errorf("%s was deleted after its window opened, so there is nothing to %s. The record ends by itself at %s",
				target, r.verb, clockTime(window.EndsAt(), time.Now()))
		} else if err != nil {
			return nil, r.explain(err, target)
		}
		objects = append(objects, object)
	}
	return objects, nil
}
