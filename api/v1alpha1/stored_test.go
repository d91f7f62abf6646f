package v1alpha1_test

import (
	"os"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// The files have every field of the first stored format. Add files for later ones, and never edit these.
func TestStoredRecordsOpenWhole(t *testing.T) {
	for file, record := range map[string]any{"breakglass.yaml": &v1alpha1.BreakGlass{}, "auditentry.yaml": &v1alpha1.AuditEntry{}} {
		stored, err := os.ReadFile("testdata/" + file)
		if err == nil {
			err = yaml.UnmarshalStrict(stored, record)
		}
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		written, _ := yaml.Marshal(record)
		var before, after any
		if yaml.Unmarshal(stored, &before) != nil || yaml.Unmarshal(written, &after) != nil || !reflect.DeepEqual(before, after) {
			t.Errorf("%s is written back as:\n%s", file, written)
		}
	}
}
