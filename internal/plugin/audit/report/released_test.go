package report

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
)

// released has records that the first release's guard wrote, and what its plugin made of them with audit -A.
const released = "../../../../api/v1alpha1/testdata/bd9972d/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// missing names each value of a JSON document that a later one lacks or has changed.
func missing(path string, earlier, later any) error {
	var faults []error
	switch typed := earlier.(type) {
	case map[string]any:
		object, _ := later.(map[string]any)
		for key, value := range typed {
			faults = append(faults, missing(path+"."+key, value, object[key]))
		}
	case []any:
		list, _ := later.([]any)
		if len(list) != len(typed) {
			return fmt.Errorf("%s had %d items, and has %d", path, len(typed), len(list))
		}
		for i := range typed {
			faults = append(faults, missing(fmt.Sprintf("%s[%d]", path, i), typed[i], list[i]))
		}
	default:
		if !reflect.DeepEqual(earlier, later) {
			return fmt.Errorf("%s was %v, and is %v", path, earlier, later)
		}
	}
	return errors.Join(faults...)
}

func TestEveryFieldOfTheFirstReleasesJSONAndCSVIsWhereItWas(t *testing.T) {
	scheme := runtime.NewScheme()
	records := fake.NewClientBuilder().WithScheme(must(scheme, v1alpha1.AddToScheme(scheme)))
	for _, file := range must(filepath.Glob(released + "*.yaml")) {
		record := &unstructured.Unstructured{}
		records.WithObjects(must(record, yaml.Unmarshal(must(os.ReadFile(file)), record)))
	}
	var earlier history.History
	var earlierJSON, laterJSON any
	content := must(os.ReadFile(released + "audit.json"))
	if err := errors.Join(json.Unmarshal(content, &earlier), json.Unmarshal(content, &earlierJSON)); err != nil {
		t.Fatal(err)
	}
	later := must(history.FromCluster(t.Context(), records.Build(), *earlier.Source.Cluster, history.Filter{}, earlier.GeneratedAt))

	if err := errors.Join(json.Unmarshal([]byte(written(t, JSON, later)), &laterJSON), missing("", earlierJSON, laterJSON)); err != nil {
		t.Error(err)
	}
	earlierRows := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(released + "audit.csv"))))).ReadAll())
	laterRows := must(csv.NewReader(strings.NewReader(written(t, CSV, later))).ReadAll())
	if !slices.EqualFunc(earlierRows, laterRows, func(a, b []string) bool { return slices.Equal(a, b[:len(a)]) }) {
		t.Errorf("the CSV was\n%q\nand is\n%q", earlierRows, laterRows)
	}
}
