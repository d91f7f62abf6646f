package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// planter makes patches with credentials. Every credential has the word sesame in it.
type planter struct {
	*rand.Rand
	count int
}

func (p *planter) oneOf(choices ...string) string { return choices[p.IntN(len(choices))] }

func (p *planter) secret() string {
	p.count++
	return fmt.Sprintf("%csesame%dx%x", 'A'+p.IntN(26), p.count, p.Uint64())
}

func (p *planter) name() string {
	return p.oneOf("DB_PASSWORD", "apiKey", "client-secret", "GITHUB_TOKEN", "redis.pwd", "Passphrase", "AWS_SECRET_ACCESS_KEY")
}

// text holds a credential that its shape, or the name beside it, gives away.
func (p *planter) text() string {
	text := strings.NewReplacer("NAME", p.name(), "VALUE", p.secret()).Replace(p.oneOf(
		"https://x/?pwd=VALUE", "jdbc:sqlserver://db;password=VALUE", "postgres://app:pa/VALUE@db", "redis://:VALUE@cache", "--NAME=VALUE", "run --NAME VALUE",
		"a=1\r\nNAME = VALUE\r\n", "db:\n  NAME: VALUE\n", `{"NAME": "VALUE"}`, "<NAME>VALUE</NAME>", "Authorization: Bearer VALUE", "ghp_VALUE",
	))
	// A value that is shortened must not lose what gives its credential away.
	return strings.Repeat("ok ", p.IntN(3)*p.IntN(30)) + text
}

// patch is one for each kind of field in turn.
func (p *planter) patch(turn int) (object, patch string) {
	type m = map[string]any
	inApp := func(fields m) m {
		fields["name"] = "app"
		return m{"spec": m{"template": m{"spec": m{"containers": []m{fields}}}}}
	}
	kinds := []struct {
		object string
		patch  m
	}{
		{"deploy/checkout", inApp(m{"env": []m{{"name": p.name(), "value": p.secret()}}})},
		{"deploy/checkout", inApp(m{"env": []m{{"name": "BANNER", "value": p.text()}}})},
		{"deploy/checkout", inApp(m{"args": []string{"serve", "--" + p.name(), p.secret()}})},
		{"deploy/checkout", inApp(m{"command": []string{"sh", "-c", p.text()}})},
		{"deploy/checkout", m{"spec": m{"template": m{"metadata": m{"annotations": m{"example.com/" + p.name(): p.secret(), "note": p.text()}}}}}},
		{"deploy/checkout", m{"spec": m{"template": m{"spec": m{"initContainers": []m{{"name": "init", "image": "init:1", "env": []m{{"name": p.name(), "value": p.secret()}}}}}}}}},
		{"configmap/checkout", m{"data": m{p.name(): p.secret(), "timeout": p.text()}}},
		{"secret/checkout", m{"stringData": m{"api-key": p.secret()}}},
	}
	encoded, _ := json.Marshal(kinds[turn%len(kinds)].patch) // It has only texts.
	return kinds[turn%len(kinds)].object, string(encoded)
}

func TestNoCredentialShowsAnywhere(t *testing.T) {
	t.Parallel()
	const seed, kindsOfField = 1, 8
	heard, p := startReceiver(t, "", 0), &planter{Rand: rand.New(rand.NewPCG(seed, 0))}
	w := newWorld(t, cluster.Options{AuditLog: true}, cluster.Values{"replicas": 1, "notifications": []cluster.Values{{"name": "all", "url": heard.URL, "denials": true}}})
	i := w.newIncident(t, standin.Flux, "ConfigMap/checkout", "Secret/checkout")
	shown := map[string]string{}
	plant := func(user *cluster.User, passes bool) {
		for turn := range 2 * kindsOfField {
			object, patch := p.patch(turn)
			result := user.Kubectl(t, "-n", i.Namespace, "patch", object, "-p", patch)
			if shown["kubectl"] += result.Stdout + result.Stderr; result.OK() != passes {
				t.Fatal(result)
			}
		}
	}

	plant(i.developer, false)
	i.as(i.developer).fails("kubectl set env deploy/checkout BANNER=unrecognisable")
	if denial := i.developer.Kubectl(t, "set", "env", "deploy/checkout", "SEED=q7Zr81LmXw04TbKe95Hs"); !strings.Contains(denial.Stderr, `"value":"hidden"`) {
		t.Errorf("a denial shows what looks like a generated secret:\n%s", denial)
	}
	plant(w.lastResort(t), true)
	i.responder.Kubectl(t, "gitonly", "break-glass", "--app", i.Name, "--reason", "rotating "+p.text()).Must(t)
	plant(i.responder, true)

	t.Log("What is held by its hash is held all the same.")
	fixed := i.run("kubectl get deploy/checkout configmap/checkout -o jsonpath='{..containers}{..data}'")
	i.healAgainAndAgain()
	if now := i.run("kubectl get deploy/checkout configmap/checkout -o jsonpath='{..containers}{..data}'"); !strings.Contains(now, regexp.MustCompile(`"timeout":"[^"]*`).FindString(fixed)) {
		t.Errorf("the fix was\n%s\nand is now\n%s", fixed, now)
	}
	heard.waitFor(t, "window.opened")
	heard.waitFor(t, "emergency.write")
	expectRecord(t, w, i.shop, "denied", `env[BANNER].value","class":"declared","from":"\"checkout\"","to":"(text)"`)

	checkout := i.clone(map[string]string{"prod/all.yaml": i.Manifests().YAML(t)})
	for _, command := range []string{
		"gitonly status", "gitonly status -o json", "gitonly explain deploy/checkout", "gitonly explain configmap/checkout -o json", "gitonly patch", "gitonly patch -o json",
		"gitonly patch --write " + checkout, "gitonly audit", "gitonly audit -o json", "gitonly audit -o csv", "gitonly audit -o html",
		"gitonly audit --from-audit-log " + w.AuditLog + " -o json", "gitonly doctor", "get gitonly,events -A -o yaml", "gitonly revert", "gitonly close --yes",
	} {
		result := w.Admin.In(t, i.Namespace).Shell(t, "kubectl "+command)
		if shown[command] = result.Stdout + result.Stderr; strings.Contains(result.Stderr, "unknown ") {
			t.Error(result)
		}
	}
	auditLog, err := os.ReadFile(w.AuditLog)
	cluster.Must(t, err)
	shown["Git"], shown["the guard's log"], shown["notifications"], shown["metrics"] = i.read(checkout, "prod/all.yaml"), w.guard.Log(), i.dump(heard.all()), i.dump(w.guard.Metrics(t))
	for place, text := range shown {
		if found := regexp.MustCompile(`.{0,200}(?:sesame\d|unrecognisable).{0,40}`).FindString(text); found != "" {
			t.Errorf("%s shows %s", place, found)
		}
	}
	// The API server logs the denial as its reader got it.
	if found := regexp.MustCompile(`.{0,200}sesame\d.{0,40}`).Find(auditLog); found != nil {
		t.Errorf("the API server's log shows %s", found)
	}
}
