package hold_test

import (
	"reflect"
	"testing"

	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// byPort tells the diff that ports are keyed by number, as a real Service's managedFields do.
const byPort = `, metadata: {managedFields: [{fieldsV1: {"f:ports": {'k:{"port":80}': {}}}}]}`

// declared is an engine that applies, and so leaves a removed field out only if Git has dropped it.
type declared struct{ noWitness }

func (declared) Has(edit handedit.Edit) bool { return edit.After == nil }

func TestASyncStaysValidWhateverIsHeld(t *testing.T) {
	const open, ended = true, false
	for _, test := range []struct {
		name           string
		open           bool
		git, fix, sent string
		want           string
	}{
		{
			"a re-keyed port is held alone", open, "ports: [{name: http, port: 80}]" + byPort, "ports: [{name: http, port: 83}]",
			"ports: [{name: http, port: 83}, {name: http, port: 80}]", "ports: [{name: http, port: 83}]",
		},
		{
			"a re-keyed port goes when Git's returns", ended, "ports: [{name: http, port: 80}]" + byPort, "ports: [{name: http, port: 83}]",
			"ports: [{name: http, port: 83}, {name: http, port: 80}]", "ports: [{name: http, port: 80}]",
		},
		{
			"Git re-keys the same port", open, "ports: [{name: http, port: 80}]" + byPort, "ports: [{name: http, port: 83}]",
			"ports: [{name: http, port: 83}, {name: http, port: 88}]", "ports: [{name: http, port: 88}]",
		},
		{
			"what the API server filled in is no new value", open, "ports: [{name: http, port: 80, nodePort: 30080}]" + byPort, "ports: [{name: http, port: 83}]",
			"ports: [{name: http, port: 83}, {name: http, port: 80}]", "ports: [{name: http, port: 83}]",
		},
		{
			"a renamed item goes", ended, "env: [{name: A, value: a}, {name: B}]", "env: [{name: B}, {name: C, value: a}]",
			"env: [{name: A, value: a}, {name: B}, {name: C, value: a}]", "env: [{name: A, value: a}, {name: B}]",
		},
		{
			"an unrelated addition stays", ended, "env: [{name: A, value: a}, {name: B}]", "env: [{name: B}, {name: C, value: c}]",
			"env: [{name: A, value: a}, {name: B}, {name: C, value: c}]", "env: [{name: A, value: a}, {name: B}, {name: C, value: c}]",
		},
		{"a renamed key goes", ended, "data: {a: v}", "data: {b: v}", "data: {a: v, b: v}", "data: {a: v}"},
		{"an unrelated key stays", ended, "data: {a: v}", "data: {b: w}", "data: {a: v, b: w}", "data: {a: v, b: w}"},
		{"half a one-of goes", ended, "var: {value: a}", "var: {valueFrom: {key: k}}", "var: {value: a, valueFrom: {key: k}}", "var: {value: a}"},
		{"Git changes the other half", open, "var: {value: a}", "var: {valueFrom: {key: k}}", "var: {value: b, valueFrom: {key: k}}", "var: {value: b}"},
		{"Git picks a third member", open, "probe: {httpGet: 1}", "probe: {exec: 1}", "probe: {exec: 1, grpc: 1}", "probe: {grpc: 1}"},
		{
			"a union's member goes with its type", ended, "strategy: {type: Recreate}", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}",
			"strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}", "strategy: {type: Recreate}",
		},
		{
			"a union's type goes with its member", open, "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}", "strategy: {type: Recreate}",
			"strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}",
		},
		{
			"a held request above Git's new limit gives way", open, "resources: {requests: {cpu: 1}, limits: {cpu: 8}}", "resources: {requests: {cpu: 4}, limits: {cpu: 8}}",
			"resources: {requests: {cpu: 1}, limits: {cpu: 2}}", "resources: {requests: {cpu: 1}, limits: {cpu: 2}}",
		},
		{
			"a held request below Git's new limit stays", open, "resources: {requests: {cpu: 1}, limits: {cpu: 8}}", "resources: {requests: {cpu: 4}, limits: {cpu: 8}}",
			"resources: {requests: {cpu: 1}, limits: {cpu: 6}}", "resources: {requests: {cpu: 4}, limits: {cpu: 6}}",
		},
		{
			"an added limit below Git's request goes", ended, "resources: {requests: {memory: 1Gi}}", "resources: {requests: {memory: 64Mi}, limits: {memory: 128Mi}}",
			"resources: {requests: {memory: 1Gi}, limits: {memory: 128Mi}}", "resources: {requests: {memory: 1Gi}}",
		},
		{
			"a held minimum above Git's new maximum gives way", open, "spec: {minReplicas: 2, maxReplicas: 20}", "spec: {minReplicas: 10, maxReplicas: 20}",
			"spec: {minReplicas: 2, maxReplicas: 8}", "spec: {minReplicas: 2, maxReplicas: 8}",
		},
		{
			"an added mount goes with the volume that Git drops", open, "containers: [{name: c}], volumes: [{name: v}]",
			"containers: [{name: c, volumeMounts: [{name: v}]}], volumes: [{name: v}]", "containers: [{name: c, volumeMounts: [{name: v}]}]", "containers: [{name: c}]",
		},
		{
			"a removed volume returns when Git mounts it", open, "containers: [{name: c}], volumes: [{name: v}]", "containers: [{name: c}]",
			"containers: [{name: c, volumeMounts: [{name: v}]}], volumes: [{name: v}]", "containers: [{name: c, volumeMounts: [{name: v}]}], volumes: [{name: v}]",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			parse := func(text string) map[string]any { return fieldstest.YAML(t, "{"+text+"}").Unstructured() }
			live, sent := parse(test.fix), parse(test.sent)
			hold.Keep(handedit.Net(live, record(t, false, parse(test.git), live), hasher), hold.Sync{
				Live: live, Next: sent, WindowOpen: test.open, Git: declared{}, Hasher: hasher, Refuses: func(handedit.Edit, any) bool { return false },
			})
			if !reflect.DeepEqual(sent, parse(test.want)) {
				t.Errorf("the sync would store %v, want %s", sent, test.want)
			}
		})
	}
}

func TestAnEditThatCannotBeUndoneIsKeptWithNoWindow(t *testing.T) {
	parse := func(text string) map[string]any { return fieldstest.YAML(t, text).Unstructured() }
	for sent, want := range map[string]string{"size: 1": "size: 5", "size: 3": "size: 5", "size: 9": "size: 9"} {
		live, next := parse("size: 5"), parse(sent)
		results := hold.Keep(handedit.Net(live, record(t, false, parse("size: 1"), live), hasher), hold.Sync{
			Live: live, Next: next, Git: noWitness{}, Hasher: hasher,
			Refuses: func(edit handedit.Edit, value any) bool { return value.(int64) < edit.After.(int64) },
		})
		if !reflect.DeepEqual(next, parse(want)) || results[0].Refused != (want != sent) {
			t.Errorf("Git's %s gives %v and %+v, want %s", sent, next, results[0], want)
		}
	}
}

func TestAHashedFixIsStillKeptOnceItsKeyIsLost(t *testing.T) {
	parse := func(text string) map[string]any { return fieldstest.YAML(t, text).Unstructured() }
	live, next, newKey := parse("password: new"), parse("password: old"), handedit.NewHasher([]byte("another"))
	changes := record(t, true, parse("password: old"), live)
	changes[0].Evidence.HashKey = hasher.KeyID()
	results := hold.Keep(handedit.Net(live, changes, newKey), hold.Sync{Live: live, Next: next, WindowOpen: true, Git: noWitness{}, Hasher: newKey})
	if !reflect.DeepEqual(next, live) || len(results) != 1 || !results[0].KeyLost {
		t.Errorf("got %v and %+v", next, results)
	}
}
