package history

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Filter narrows a History. A row must match every field that is set, and any one value of a list.
type Filter struct {
	// Namespace is that of the written object, wherever its record is kept.
	Namespace string `json:"namespace,omitempty"`
	// Since is inclusive, and Until is not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Users []string  `json:"users,omitempty"`
	// Apps are owners, as NAME or NAMESPACE/NAME.
	Apps     []string           `json:"apps,omitempty"`
	Verdicts []v1alpha1.Verdict `json:"verdicts,omitempty"`
	// Unreviewed is set by KeepUnreviewed.
	Unreviewed bool `json:"unreviewed,omitempty"`
}

// Verdicts are all that a row can have. They are also columns of the CSV of groups, so new ones go last.
var Verdicts = []v1alpha1.Verdict{
	v1alpha1.VerdictDenied, v1alpha1.VerdictWouldDeny, v1alpha1.VerdictWarned, v1alpha1.VerdictAllowed,
	v1alpha1.VerdictEmergency, v1alpha1.VerdictModeChanged, v1alpha1.VerdictWindowOpened,
	v1alpha1.VerdictWindowExtended, v1alpha1.VerdictBreakGlass, v1alpha1.VerdictWindowClosed, VerdictFailedOpen,
	v1alpha1.VerdictSignedOff, v1alpha1.VerdictSettingsChanged, v1alpha1.VerdictRecordDeleted, VerdictRollback, VerdictPaused, VerdictCreated,
}

// ParseVerdicts reads the names of verdicts, in any case.
func ParseVerdicts(names []string) ([]v1alpha1.Verdict, error) { return parseChoices(names, Verdicts) }

func (f Filter) matches(row Row) bool {
	return f.matchesPeriod(row) &&
		(f.Namespace == "" || f.Namespace == row.Object.HomeNamespace()) &&
		(len(f.Verdicts) == 0 || slices.Contains(f.Verdicts, row.Verdict)) &&
		(len(f.Users) == 0 || containsFold(f.Users, row.User) || containsFold(f.Users, row.Who()) ||
			row.Impersonator != "" && containsFold(f.Users, row.Impersonator)) &&
		(len(f.Apps) == 0 || row.Owner != nil && f.namesAppOf(row))
}

// namesAppOf goes by the name alone for an owner on a hub, whose mark may not give its namespace.
func (f Filter) namesAppOf(row Row) bool {
	return containsFold(f.Apps, row.Owner.Name) || containsFold(f.Apps, row.App()) ||
		row.Owner.Namespace == "" && slices.ContainsFunc(f.Apps, func(app string) bool { return containsFold([]string{path.Base(app)}, row.Owner.Name) })
}

// matchesPeriod also keeps a window that was opened earlier, but still open when the period began.
func (f Filter) matchesPeriod(row Row) bool {
	overBefore := row.LastSeen.Before(f.Since) && !row.LastsUntil.After(f.Since)
	return !overBefore && (f.Until.IsZero() || row.FirstSeen.Before(f.Until))
}

func containsFold(wanted []string, name string) bool {
	return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(strings.TrimSpace(w), name) })
}

func parseChoices[T ~string](names []string, choices []T) ([]T, error) {
	var chosen []T
	for _, name := range names {
		choice := T(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(choices, choice) {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(Names(choices), ", "))
		}
		if !slices.Contains(chosen, choice) {
			chosen = append(chosen, choice)
		}
	}
	return chosen, nil
}

// Names spells out verdicts or dimensions.
func Names[T ~string](choices []T) []string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return names
}
