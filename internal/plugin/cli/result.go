package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
)

// The types that end in Result are what -o prints. Scripts rely on them: add fields, never change one.
// Lists are never null, and times are in UTC.

func resultKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "cli." + v1alpha1.GroupVersion.String(), Kind: kind}
}

// windowResult is a window. Name and Namespace are its BreakGlass record's.
type windowResult struct {
	metav1.TypeMeta `json:",inline"`

	Name      string               `json:"name"`
	Namespace string               `json:"namespace"`
	State     v1alpha1.WindowState `json:"state"`
	Scope     v1alpha1.Scope       `json:"scope"`
	Target    v1alpha1.ObjectRef   `json:"target"`
	Owner     *v1alpha1.OwnerRef   `json:"owner,omitempty"`
	OpenedBy  string               `json:"openedBy"`
	OpenedAt  metav1.Time          `json:"openedAt"`
	Reason    string               `json:"reason"`
	Ticket    string               `json:"ticket,omitempty"`
	EndsAt    metav1.Time          `json:"endsAt"`
	// CloseCause says why a window ended that nobody closed.
	CloseCause  v1alpha1.Cause `json:"closeCause,omitempty"`
	SecondsLeft int64          `json:"secondsLeft"`
	Changes     []changeResult `json:"changes"`
	// UIAllowedBy is set if writes through Argo CD's UI may use the window.
	UIAllowedBy string       `json:"uiAllowedBy,omitempty"`
	Pause       *pauseResult `json:"pause,omitempty"`
	// Created is set by status and close. It has the objects that were created by hand, and are still there.
	Created []createdObject `json:"created,omitempty"`
}

// fieldResult is a changed field, or a deleted object. An absent value is left out, and so are both if Concealed.
type fieldResult struct {
	Object    v1alpha1.ObjectRef `json:"object"`
	Path      string             `json:"path,omitempty"`
	Before    any                `json:"before,omitempty"`
	After     any                `json:"after,omitempty"`
	Concealed bool               `json:"concealed,omitempty"`
	Deleted   bool               `json:"deleted,omitempty"`

	summary string
}

type changeResult struct {
	fieldResult `json:",inline"`

	By      string           `json:"by"`
	At      metav1.Time      `json:"at"`
	Outcome v1alpha1.Outcome `json:"outcome"`
	Cause   v1alpha1.Cause   `json:"cause,omitempty"`
	Commit  string           `json:"commit,omitempty"`
	// Unconfirmed is set if there is no evidence for the outcome, or for whether Git has the value.
	Unconfirmed  bool `json:"unconfirmed,omitempty"`
	Irreversible bool `json:"irreversible,omitempty"`
	ViaUI        bool `json:"viaUI,omitempty"`
	PartOfPause  bool `json:"partOfPause,omitempty"`
	// Live says whether the object has the value. It is set only while no guard answers, and only where that can be seen.
	Live *bool `json:"live,omitempty"`

	noGuard bool
}

func newChangeResult(records *windows.Records, change *v1alpha1.Change) changeResult {
	result := changeResult{
		fieldResult: changedField(change), By: change.By, At: metav1.NewTime(change.At.Time), Outcome: records.Outcome(change),
		Commit: change.Commit, Unconfirmed: !change.Confirmed() || change.Evidence.AwaitingSync, Irreversible: change.Irreversible,
		ViaUI: change.ViaUI, PartOfPause: change.PartOfPause,
	}
	if result.Outcome == change.Outcome {
		result.Cause = change.Cause
	}
	return result
}

// details reads like "alice; Committed in 4f2a9c1; unconfirmed".
func (c changeResult) details() string {
	details := []string{c.By}
	if c.ViaUI {
		details[0] = "through Argo CD's UI, allowed by " + c.By
	}
	switch {
	case c.Commit != "":
		details = append(details, string(c.Cause)+" in "+c.Commit)
	case c.Irreversible && !c.Outcome.Settled():
		details = append(details, string(v1alpha1.CauseIrreversible)+": it stays held until Git has it")
	case c.Cause != "" && c.Cause != v1alpha1.CauseWindowOpen:
		details = append(details, string(c.Cause))
	}
	if c.Unconfirmed {
		details = append(details, "unconfirmed")
	}
	return strings.Join(details, "; ")
}

func changedField(change *v1alpha1.Change) fieldResult {
	if change.IsDeletion() {
		return deletionResult(change.Object)
	}
	return newFieldResult(change.Object, change.Path, handedit.Decode(change.Before), handedit.Decode(change.After))
}

func newWindowResult(records *windows.Records, window *windows.Window) windowResult {
	opening := window.Opening()
	result := windowResult{
		TypeMeta: resultKind("Window"), Name: window.Name, Namespace: window.Namespace, State: window.StateAt(records.Now),
		Scope: window.Spec.Scope, Target: window.Spec.Target, Owner: window.Spec.Owner,
		OpenedBy: opening.By, OpenedAt: opening.At, Reason: opening.Reason, Ticket: window.Ticket(), EndsAt: metav1.NewTime(window.EndsAt()),
		CloseCause: window.Status.CloseCause, Changes: []changeResult{},
		UIAllowedBy: window.Spec.UIAllowedBy, Pause: newPauseResult(records, window),
	}
	if window.OpenAt(records.Now) {
		result.SecondsLeft = int64(window.EndsAt().Sub(records.Now) / time.Second)
	}
	for i := range window.Status.Changes {
		result.Changes = append(result.Changes, newChangeResult(records, &window.Status.Changes[i]))
	}
	return result
}

func deletionResult(object v1alpha1.ObjectRef) fieldResult {
	return fieldResult{Object: object, Deleted: true, summary: "deleted"}
}

func editResult(object v1alpha1.ObjectRef, edit handedit.Edit) fieldResult {
	// An edit's After comes from the live object, so it is hidden wherever the record hides it.
	if edit.After != nil && slices.ContainsFunc(edit.Changes, func(change *v1alpha1.Change) bool { return handedit.Concealed(handedit.Decode(change.After)) }) {
		edit.After = hidden{}
	}
	return newFieldResult(object, edit.Path.String(), edit.Before, edit.After)
}

func newFieldResult(object v1alpha1.ObjectRef, path string, before, after any) fieldResult {
	// An earlier release's record may have a credential.
	conceal := func(value any) any {
		if handedit.Concealed(value) || credential.In(path, value) {
			return hidden{}
		}
		return value
	}
	before, after = conceal(before), conceal(after)
	result := fieldResult{Object: object, Path: path, Before: before, After: after, summary: path + ": " + transition(before, after)}
	if isHidden(before) || isHidden(after) {
		result.Before, result.After, result.Concealed = nil, nil, true
	}
	return result
}

// hidden stands for a value that is not to be shown.
type hidden struct{}

func isHidden(value any) bool {
	_, marked := value.(hidden)
	return marked || handedit.Concealed(value) || credential.In("", value)
}

// resultOutput is kubectl's -o, for results that are not API objects.
type resultOutput struct {
	format    string
	templates *genericclioptions.KubeTemplatePrintFlags
	printer   printers.ResourcePrinter
}

func (o *resultOutput) addFlags(cmd *cobra.Command) {
	o.templates = genericclioptions.NewKubeTemplatePrintFlags()
	o.templates.AddFlags(cmd)
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "One of: "+strings.Join(o.formats(), ", "))
	completeFlag(cmd, "output", oneOf(o.formats()...))
}

func (o *resultOutput) formats() []string {
	return append([]string{"json", "yaml", "name"}, o.templates.AllowedFormats()...)
}

// check runs before anything is written to the cluster, so that a typing error in -o costs nothing.
func (o *resultOutput) check() (err error) {
	if o.format == "" && *o.templates.TemplateArgument != "" {
		o.format = "go-template"
	}
	switch strings.ToLower(o.format) {
	case "", "name":
	case "json":
		o.printer = &printers.JSONPrinter{}
	case "yaml":
		o.printer = &printers.YAMLPrinter{}
	default:
		if o.printer, err = o.templates.ToPrinter(o.format); genericclioptions.IsNoCompatiblePrinterError(err) {
			return fmt.Errorf("--output: %q is not one of %s", o.format, strings.Join(o.formats(), ", "))
		}
	}
	return err
}

// print writes a result if -o asks for one. For -o name, that is the records that it is about.
func (o *resultOutput) print(out io.Writer, result any, about ...*windows.Window) error {
	if o.format == "" {
		return nil
	}
	if o.printer == nil {
		for _, window := range about {
			fmt.Fprintf(out, "breakglass.%s/%s\n", v1alpha1.Group, window.Name)
		}
		return nil
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	var object unstructured.Unstructured
	if err := utiljson.Unmarshal(encoded, &object.Object); err != nil {
		return err
	}
	return o.printer.PrintObj(&object, out)
}
