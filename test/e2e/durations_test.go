package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/test/cluster"
)

func TestHelmAndTheGuardRefuseTheSameDurationsForTheSameCause(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"audit.maxAge", "breakGlass.maxDuration"} {
		section, key, _ := strings.Cut(setting, ".")
		for _, text := range []string{"6M", "6m", "6 Min", "2w", "1 hour, 30m", "1.5H", "6mo", "1y", "6m 2d", "30", "5 dogs", ""} {
			quoted, err := json.Marshal(text)
			cluster.Must(t, err)
			var refusal error
			if _, faults := config.Salvage(fmt.Appendf(nil, "%s: {%s: %s}", section, key, quoted)); len(faults) > 0 {
				refusal = errors.New(setting + ": " + faults[0].Cause.Error())
			}
			result := render(t, "--set-json", setting+"="+string(quoted))
			if result.OK() != (refusal == nil) || refusal != nil && !strings.Contains(result.Stderr, refusal.Error()) {
				t.Errorf("of %s=%q, the guard says %v, and Helm %q", setting, text, refusal, result.Stderr)
			}
		}
	}
}
