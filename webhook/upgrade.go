package webhook

import (
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/guard/settings"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/protocol"
)

const versionLabel = "app.kubernetes.io/version"

// vetOwnSettings makes a bad upgrade fail, whether Helm, an engine or a person writes the guard's ConfigMap.
// Only the mutating webhook is asked. It fails open, so a guard that is down never stands in the way of its own repair.
func (g *guard) vetOwnSettings(request *wire.Request, snapshot admission.Snapshot) (denial string, warnings []string) {
	if request.Operation != wire.Update || !snapshot.Filter.IsOwnConfig(request.Object) {
		return "", nil
	}
	update := settings.Update{
		Old: filesOf(request.Old), New: filesOf(request.New),
		ForAnotherRelease: request.New.Label(versionLabel) != g.chartVersion,
		MustPass:          request.User.InGroup(snapshot.Cluster.Config.Identities.EmergencyGroup),
	}
	if denial, warnings = settings.Vet(update); request.DryRun && protocol.IsPlugin(request.FieldManager) {
		warnings = []string{settings.Reply(update).Warning()}
	}
	return denial, warnings
}

func filesOf(configMap *fields.Object) settings.Files {
	files := settings.Files{}
	data := configMap.Get("data").Members()
	for i := range data {
		files[data[i].Key] = data[i].Value().Text()
	}
	return files
}
