package argocd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/plain"
)

// kargoStage names the Kargo stage that may sync an Application, as PROJECT:STAGE.
const kargoStage = "kargo.akuity.io/authorized-stage"

// Foresee implements gitops.Pauser.
func (p pauser) Foresee(view gitops.View, intent gitops.Intent) (outlook gitops.Outlook) {
	app := intent.Owner
	notice := func(format string, args ...any) {
		outlook.Notices = append(outlook.Notices, fmt.Sprintf(format, args...))
	}
	windows := syncWindowsOf(view, app)
	if intent.RollsBack {
		if skips, _ := strconv.ParseBool(app.Annotation(keyPrefix + "skip-reconcile")); skips {
			outlook.Obstacle = errors.New("it has the annotation " + keyPrefix + "skip-reconcile, so Argo CD starts no sync of it")
		} else if freeze := freezeOf(windows, true, intent.Now); freeze != "" {
			outlook.Obstacle = errors.New(freeze + "\nWith manualSync: true, a sync window lets a rollback through. A pause and a fix by hand work without that")
		}
		if held := needingConfirmation(app); held != "" {
			notice("If the rollback prunes %s, it waits until someone confirms that in Argo CD.", held)
		}
	}

	set, isGenerated := p.Generator(app)
	inSteps := isGenerated && isRollingSync(view.Owners.Get(ownerRef(set.Kind, set.Namespace, set.Name)))
	if inSteps {
		notice("%s syncs it with RollingSync. The later steps of a rollout wait until the pause has ended and this app is synced.", set)
	} else if promoter := promoterOf(app); promoter != "" {
		notice("%s starts its syncs. Those are refused while it is paused, and must be started again afterwards.", promoter)
	}
	if !inSteps && !syncsByItself(app) {
		notice("It has no auto-sync, so after the pause it stays as it is until someone syncs it.")
	} else if freeze := freezeOf(windows, false, intent.Now); freeze != "" {
		notice("After the pause, Git's revision may have to wait: %s.", freeze)
	}
	return outlook
}

func syncWindowsOf(view gitops.View, app *fields.Object) (windows []syncWindow) {
	installation := installationOf(app)
	for _, project := range projectsOf(view, SettingsIn(view, installation), installation, app.Get("spec", "project").Text()) {
		for _, window := range project.syncWindows {
			if window.appliesTo(app) {
				windows = append(windows, window)
			}
		}
	}
	return windows
}

func isRollingSync(set *gitops.Owner) bool {
	if set == nil {
		return false
	}
	details, _ := set.Detail.(*detail)
	return details != nil && details.rollsOutInSteps
}

// promoterOf names a controller other than Argo CD's that syncs an Application, or is empty.
func promoterOf(app *fields.Object) string {
	if stage := app.Annotation(kargoStage); stage != "" {
		return fmt.Sprintf("Kargo's stage %q", plain.Shorten(stage, 100))
	}
	if by := app.At(operationState).Get("operation", "initiatedBy"); by.Get("automated").IsTrue() && by.Get("username").Text() != "" {
		return fmt.Sprintf("The controller %q", plain.Shorten(by.Get("username").Text(), 100))
	}
	return ""
}

// needingConfirmation names the objects that have the sync option Prune=confirm or Delete=confirm, which Argo CD's status does not tell apart.
func needingConfirmation(app *fields.Object) string {
	if slices.Contains(syncOptions(app), "Prune=confirm") {
		return "anything"
	}
	var names []string
	for resource := range app.Get("status", "resources").Items() {
		if resource.Get("requiresDeletionConfirmation").IsTrue() {
			names = append(names, resource.Get("kind").Text()+"/"+resource.Get("name").Text())
		}
	}
	return plain.Shorten(strings.Join(names, " or "), 150)
}

// waiting matches those of an operation's messages that hold nothing but an object's name. Others can quote a Secret.
var waiting = regexp.MustCompile(`^waiting for ((?:healthy state|completion|deletion|pruning confirmation) of(?: hook)?) [\w.-]*/(\w+/[\w.:-]+)`)

// activityOf says what an operation that has not ended is doing.
func activityOf(state *jsonview.Value) string {
	message := state.Get("message").Text()
	wait := waiting.FindStringSubmatch(message)
	switch {
	case state == nil || hasEnded(state):
		return "Argo CD is about to sync"
	case strings.HasPrefix(message, "Sync operation blocked by sync window"):
		return "Argo CD is waiting for a sync window of the AppProject to let it sync"
	case wait != nil:
		return fmt.Sprintf("Argo CD is waiting for the %s %s", wait[1], wait[2])
	case !isZero(state.Get("retryCount")):
		return "Argo CD is retrying after a failure"
	default:
		return "Argo CD is syncing"
	}
}

func hasEnded(state *jsonview.Value) bool {
	return slices.Contains([]string{"Succeeded", "Failed", "Error"}, state.Get("phase").Text())
}
