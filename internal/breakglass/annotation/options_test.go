package annotation_test

import (
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
)

func TestOptionsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "pause,": "pause", " Allow-UI , whole-namespace ": "whole-namespace,allow-ui",
		"rehearse,delete-data,rollback,pause":        "pause,rollback,delete-data,rehearse",
		"rollback, pause, app = shop":                "app=shop,pause,rollback",
		"app=Kustomization:flux-system/shop":         "app=kustomization:flux-system/shop",
		"pause,rollback=sha256:4f2a,app=argocd/shop": "app=argocd/shop,pause,rollback=sha256:4f2a",
	} {
		if options, err := annotation.ParseOptions(text); err != nil || options.String() != want {
			t.Errorf("%q gives %q, %v", text, options, err)
		}
	}
	for text, cause := range map[string]string{
		"paws": `"paws" is not one of`, "pause=false": "is not one of", "app": "is not one of", "app=a/b/c": "is not one of", "pause,rollback=": "is not one of",
		"rollback": "needs pause", "pause,delete-data": "need rollback", "app=shop,whole-namespace": "not both", strings.Repeat(",", 1001): "longer than",
	} {
		if _, err := annotation.ParseOptions(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q gives %v", text, err)
		}
	}
}

func TestANewWindowDoesNotInheritAnEarlierOnesPowers(t *testing.T) {
	expired := annotation.Values{Options: "app=shop,allow-ui,pause,rollback=3", Until: "2026-03-01T01:00:00Z", Reason: "down", By: "first"}
	for sent, want := range map[string]string{expired.Options: "app=shop", "app=shop,pause": "app=shop,pause"} {
		asked := expired
		asked.Until, asked.Options = "30m", sent
		ask := annotation.Interpret(annotation.Write{Old: expired, New: asked, User: "me", Now: now, MaxDuration: time.Hour})
		if ask.Action != annotation.Open || ask.Result.Options != want || (ask.Notice != "") != (sent != want) {
			t.Errorf("%q gives %+v", sent, ask)
		}
	}
}
