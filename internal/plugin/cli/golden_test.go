package cli_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/shlex"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/cli"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/test/inmemory"
)

var update = flag.Bool("update", false, "write what the verbs print into testdata")

// Each file in testdata is a terminal session. A line that starts with "$ USER" is run, and the lines up to the next are what it
// prints, with "2> " before standard error. A line that starts with ## is a comment.
func TestWhatEveryVerbPrints(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	var everything strings.Builder
	for _, file := range files {
		file, _ = filepath.Abs(file)
		want, err := os.ReadFile(file)
		must(t, err)
		everything.Write(want)
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			var got string
			synctest.Test(t, func(t *testing.T) { got = newTerminal(t).replay(string(want)) })
			if *update {
				must(t, os.WriteFile(file, []byte(got), 0o644))
			} else if difference := cmp.Diff(string(want), got); difference != "" {
				t.Errorf("if this change is meant, run the test with -update:\n%s", difference)
			}
		})
	}

	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	cli.Run(t.Context(), []string{"kubectl_complete-gitonly", ""}, session.Environment{IOStreams: streams})
	for line := range strings.Lines(out.String()) {
		if verb, _, isVerb := strings.Cut(line, "\t"); isVerb && verb != "help" && verb != "completion" && !strings.Contains(everything.String(), " kubectl gitonly "+verb) {
			t.Errorf("no session in testdata runs %s", verb)
		}
	}
}

var users = map[string]func(verb, resource, namespace string) bool{
	"admin":  inmemory.Admin.May,
	"oncall": func(_, resource, namespace string) bool { return namespace == "shop" && resource != "namespaces" },
	"second": func(_, resource, namespace string) bool { return namespace == "shop" && resource != "namespaces" },
	"payer":  func(_, _, namespace string) bool { return namespace == "pay" },
	"dev": func(_, resource, namespace string) bool {
		return namespace == "shop" && !strings.HasPrefix(resource, "break")
	},
	"viewer": func(verb, _, _ string) bool { return verb == "get" || verb == "list" },
	"argocd": inmemory.Admin.May,
}

type terminal struct {
	t       *testing.T
	cluster *inmemory.Cluster
	dir     string
	screen  bytes.Buffer
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTerminal(t *testing.T) *terminal {
	t.Helper()
	time.Sleep(time.Until(time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)))
	repository, err := filepath.Abs("testdata/repository")
	must(t, err)
	term := &terminal{t: t, dir: t.TempDir()}
	t.Chdir(term.dir)
	must(t, os.WriteFile("kubeconfig", []byte(`{"apiVersion": "v1", "kind": "Config", "current-context": "prod",
		"clusters": [{"name": "prod", "cluster": {"server": "http://127.0.0.1:0"}}],
		"contexts": [{"name": "prod", "context": {"cluster": "prod", "namespace": "shop"}}]}`), 0o600))
	must(t, os.WriteFile("gitconfig", fmt.Appendf(nil, "[user]\nname = On Call\nemail = oncall@example.com\n[url %q]\ninsteadOf = https://git.example.com/\n", term.dir+"/"), 0o600))
	for name, value := range map[string]string{
		"KUBECONFIG": term.dir + "/kubeconfig", "KUBECACHEDIR": term.dir + "/cache", "GIT_CONFIG_GLOBAL": term.dir + "/gitconfig", "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_DATE": "2026-03-01T00:00:00Z", "GIT_COMMITTER_DATE": "2026-03-01T00:00:00Z", "GIT_ALLOW_PROTOCOL": "file",
	} {
		t.Setenv(name, value)
	}
	must(t, os.CopyFS("checkout", os.DirFS(repository)))
	commits := strings.Fields(term.shell(`cd checkout && git init -qb main &&
		git add shop pay/api.yaml && git commit -qm earlier && git rev-parse HEAD &&
		sed -i.old s/2.8.0/2.8.1/ */*.yaml && rm */*.old && git add . && git commit -qm latest && git rev-parse HEAD &&
		git clone -q --bare . ../config && git remote add origin https://git.example.com/config && git fetch -q && git branch -qu origin/main`))
	term.cluster = inmemory.New(t, strings.NewReplacer("$EARLIER", commits[0], "$LATEST", commits[1]).Replace(inmemory.Shop))
	return term
}

func (term *terminal) shell(script string) string {
	output, err := exec.CommandContext(term.t.Context(), "sh", "-c", script).CombinedOutput()
	if err != nil {
		term.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (term *terminal) replay(session string) string {
	for line := range strings.Lines(session) {
		if strings.HasPrefix(line, "##") {
			term.screen.WriteString("\n" + line)
		} else if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			term.screen.WriteString("\n" + line)
			words, err := shlex.Split(command)
			must(term.t, err)
			term.run(words[0], words[1:])
			// Each command starts on a full minute, so the times that it prints do not depend on how long the last one has polled.
			time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
		}
	}
	return strings.ReplaceAll(term.screen.String(), term.dir, "$TMP")[1:]
}

func (term *terminal) run(who string, words []string) {
	user := inmemory.User{Name: who + "@example.com", May: users[who]}
	if who == "argocd" {
		user.Name = "system:serviceaccount:argocd:argocd-application-controller"
	}
	switch words[0] {
	case "kubectl":
		term.plugin(user, "", false, words)
	case "answers":
		term.plugin(user, strings.ReplaceAll(words[1], ",", "\n")+"\n", true, words[2:])
	case "pipes":
		term.plugin(user, words[1], false, words[2:])
	case "patches", "creates", "deletes":
		term.write(user, words[0], words[1])
	case "puts":
		term.cluster.Put(words[1])
	case "runs":
		term.screen.WriteString(term.shell(words[1]))
	case "stops-the-guard":
		term.cluster.GuardIsDown = true
	case "waits":
		length, err := time.ParseDuration(words[1])
		must(term.t, err)
		time.Sleep(length)
	default:
		term.t.Fatalf("%s cannot %s", who, words[0])
	}
}

// oneByOne keeps a reader that buffers from taking the answer to the next question.
type oneByOne struct{ io.Reader }

func (r oneByOne) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(len(buffer), 1)])
}

func (term *terminal) plugin(user inmemory.User, input string, canAsk bool, words []string) {
	streams := genericiooptions.IOStreams{In: oneByOne{strings.NewReader(input)}, Out: &term.screen, ErrOut: standardError{&term.screen}}
	environment := session.Environment{IOStreams: streams, CanAsk: canAsk, Now: time.Now, Transport: term.cluster.As(user)}
	if code := cli.Run(term.t.Context(), words[1:], environment); code != 0 {
		fmt.Fprintf(&term.screen, "(exit code %d)\n", code)
	}
}

type standardError struct{ screen *bytes.Buffer }

func (e standardError) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		e.screen.WriteString(strings.TrimRight("2> "+line, " \n") + "\n")
	}
	return len(text), nil
}

// write is kubectl. The manifest names the object, and is also the patch.
func (term *terminal) write(user inmemory.User, verb, manifest string) {
	encoded, err := yaml.YAMLToJSON([]byte(manifest))
	must(term.t, err)
	object := &unstructured.Unstructured{}
	must(term.t, object.UnmarshalJSON(encoded))
	api, err := client.New(&rest.Config{Host: "http://127.0.0.1:0", Transport: term.cluster.As(user), WarningHandler: rest.NoWarnings{}}, client.Options{})
	must(term.t, err)
	switch ctx := term.t.Context(); verb {
	case "creates":
		err = api.Create(ctx, object, client.FieldOwner("kubectl-create"))
	case "deletes":
		err = api.Delete(ctx, object)
	default:
		err = api.Patch(ctx, object, client.RawPatch(types.MergePatchType, encoded), client.FieldOwner("kubectl-patch"))
	}
	if err != nil {
		fmt.Fprintln(standardError{&term.screen}, err)
	}
}
