package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest/fake"
)

func TestACallThatTheGuardEndsIsNoErrorInTheLogButABrokenOneIs(t *testing.T) {
	var out bytes.Buffer
	logTo(&out)
	for cause, isLogged := range map[error]bool{context.Canceled: false, context.DeadlineExceeded: true, io.ErrUnexpectedEOF: true} {
		out.Reset()
		client := &fake.RESTClient{
			NegotiatedSerializer: scheme.Codecs,
			Resp:                 &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(cause))},
		}
		if client.Get().Do(t.Context()).Error() == nil {
			t.Fatalf("%v: the call did not fail", cause)
		}
		if strings.Contains(out.String(), `"level":"ERROR"`) != isLogged {
			t.Errorf("%v: the log is %q", cause, &out)
		}
	}
}
