package credential_test

import (
	"cmp"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/text/credential"
)

// An empty result means that the text stays as it is.
func TestACredentialInATextIsHiddenAndTheRestIsNot(t *testing.T) {
	filler := strings.Repeat("a", 24)
	for text, want := range map[string]string{
		"https://token@host/a":                        "https://host/a",
		"HTTPS://user:p@ss@host/a@b":                  "HTTPS://host/a@b",
		`{"url":"redis://:secret@cache"}`:             `{"url":"redis://cache"}`,
		"https://host/a?ref=b&token=c&d=e":            "https://host/a?ref=b&token=hidden&d=e",
		"https://x/?pwd=hunter2":                      "https://x/?pwd=hidden",
		"jdbc:sqlserver://db;password=hunter2;ssl=on": "jdbc:sqlserver://db;password=hidden;ssl=on",
		"postgres://app:pa/ss@db":                     "postgres://db",
		"app:hunter2@tcp(db:3306)/shop":               "tcp(db:3306)/shop",
		"cannot reach postgres://app:hunter2@db/shop": "cannot reach postgres://db/shop",
		"rotating ghp_" + filler + ", leaked":         "rotating hidden, leaked",
		"401 with Bearer " + filler:                   "401 with Bearer hidden",
		"eyJ" + filler + "." + filler + ".x expired":  "hidden expired",
		`DB_PASSWORD="two words" is wrong`:            "DB_PASSWORD=hidden is wrong",
		"password: hunter2 fails":                     "password: hidden fails",
		"serve --password hunter2 --port 80":          "serve --password hidden --port 80",
		"host: db\r\napiKey: sesame\r\n":              "host: db\r\napiKey: hidden\r\n",
		"<password>sesame</password>":                 "<password>hidden</password>",
		"curl -u admin:hunter22 https://ci":           "curl -u admin:hidden https://ci",

		"secret: rotated by hand": "", "the token expired at 02:10": "", "secret: 2 keys are wrong": "", "INC-42 ssh://git@host/repo": "",
		"git@host:a/b": "", "oci://registry:5000/app@sha256:0a1b": "", "password: ${DB_PASSWORD}": "", "--password-file=/etc/db/password": "",
		"existingSecret: db-login": "", "proxy_pass=http://web": "", "sortKey=name": "", "tokenTTL: 30m": "",
	} {
		want = cmp.Or(want, text)
		if got := credential.Redact(text); got != want || credential.Redact(got) != got {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAFieldsNameCanMakeItsValueACredential(t *testing.T) {
	for _, c := range []struct{ path, value, want string }{
		{"spec.containers[app].env[DB_PASSWORD].value", `"sesame"`, `(hidden)`},
		{"spec.containers[app].env[DB_PASSWORD]", `{"name":"DB_PASSWORD","value":"sesame"}`, `{"name":"DB_PASSWORD","value":(hidden)}`},
		{"spec.containers[app].args", `["--token","sesame","-v"]`, `["--token",(hidden),"-v"]`},
		{"metadata.annotations[example.com/api-key]", `"sesame"`, `(hidden)`},
		{"data.STRIPE_KEY", `"a8Kd02jfLq91mZx7Tt"`, `(hidden)`},
		{"data[app.properties]", `"db=shop\npassword=ses...`, `(hidden)`},

		{"data.SORT_KEY", `"name"`, ""},
		{"spec.automountServiceAccountToken", `false`, ""},
		{"spec.tls[0].secretName", `"shop-tls"`, ""},
		{"spec.containers[app].env[DB_PASSWORD].valueFrom", `{"secretKeyRef":{"key":"password","name":"db"}}`, ""},
	} {
		want := cmp.Or(c.want, c.value)
		if got := credential.Conceal(c.path, c.value); got != want || credential.Conceal(c.path, got) != got {
			t.Errorf("%s: got %s and then %s, want %s", c.path, got, credential.Conceal(c.path, got), want)
		}
	}
}

func TestOfADeniedValueOnlyWhatAuditorsReadIsKept(t *testing.T) {
	for _, c := range []struct{ path, value, want string }{
		{"spec.replicas", `8`, ""},
		{"spec.paused", `true`, ""},
		{"resources.limits.memory", `"2Gi"`, ""},
		{"spec.containers[app].image", `"registry.example.com/app:1.2"`, ""},
		{"data.banner", `"sesame"`, `(text)`},
		{"spec.containers[app].args", `["sesame"]`, `(text)`},
		{"spec.containers[debug]", `{"image":"busybox:1","name":"sesame"}`, `{"image":"busybox:1","name":(text)}`},
	} {
		if got := credential.WithoutFreeText(c.path, c.value); got != cmp.Or(c.want, c.value) {
			t.Errorf("%s: got %s", c.path, got)
		}
	}
}
