package catalog

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// The server is a fake, since a real one cannot be made to fail lists while it answers other calls.
func TestAWatcherIsBehindForAsLongAsAKindHasNoWatch(t *testing.T) {
	var isDown atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case isDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
		case query.Has("watch"):
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"kind": "List", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}, "items": []}`)
		}
	}))
	t.Cleanup(server.Close)
	source, err := NewSource(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	watcher := &Watcher{Source: source, Catalog: New(), OnError: func(error) {}}
	go func() { _ = watcher.Start(t.Context()) }()
	isBehind := func() bool { called := time.Now(); return !watcher.LastBehind().Before(called) }
	await := func(what string, condition func() bool) {
		t.Helper()
		for limit := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(limit) {
				t.Fatalf("the watcher is never %s", what)
			}
		}
	}
	await("current", func() bool { return watcher.Synced() == nil && !isBehind() })

	isDown.Store(true)
	await("behind", func() bool { server.CloseClientConnections(); return isBehind() })
	for range 100 {
		if time.Sleep(10 * time.Millisecond); !isBehind() {
			t.Fatal("the watcher calls itself current between two failures")
		}
	}
	isDown.Store(false)
	await("current again", func() bool { return !isBehind() })
}
