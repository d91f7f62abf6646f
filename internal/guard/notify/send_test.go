package notify

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAReasonStaysTextInSlack(t *testing.T) {
	body, err := message{Cluster: "prod", Data: data{Text: "<!channel> <https://example.com|click> *&*\n<@U1>"}}.encode(formatSlack)
	var got struct {
		Text   string
		Mrkdwn *bool
	}
	if err := errors.Join(err, json.Unmarshal(body, &got)); err != nil {
		t.Fatal(err)
	}
	if want := `gitonly, prod: &lt;!channel&gt; &lt;https://example.com|click&gt; *&amp;*\n&lt;@U1&gt;`; got.Text != want || got.Mrkdwn == nil || *got.Mrkdwn {
		t.Errorf("the body is %s", body)
	}
}

func TestAFailureNamesItsCauseAndNeverTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/moved") {
			http.Redirect(w, r, "/sesame", http.StatusFound)
			return
		}
		http.Error(w, r.URL.String(), http.StatusNotFound)
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()

	for _, c := range []struct{ format, address, key, want string }{
		{"json", server.URL + "/sesame", "", "404 Not Found"},
		{"json", server.URL + "/moved/sesame", "", "302 Found"},
		{"Slack", closed.URL + "/?token=sesame", "", "(its host)"},
		{"json", "hooks.example.com/sesame", "", "not an https or http URL"},
		{"json", server.URL + "/%sesame", "", "not an https or http URL"},
		{"json", server.URL, "sesame!", "not base64"},
		{"teams", server.URL, "", "neither json nor slack"},
	} {
		receiver, err := newEndpoint(c.format, c.address, c.key)
		if err == nil {
			err = receiver.send(t.Context(), message{}, now)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"120": 2 * time.Minute, now.Add(time.Minute).Format(http.TimeFormat): time.Minute, "86400": longestRetryAfter,
		"": 0, "-5": 0, "soon": 0, now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}
