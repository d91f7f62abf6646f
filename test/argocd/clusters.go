package argocd

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"gitonly.dev/gitonly/test/cluster"
)

// InvalidateCache does what the UI's button does, which the argocd command cannot. It speaks gRPC-Web, because
// argocd-server's REST gateway works only if that listens on localhost. The name must be shorter than 126 bytes.
func (a *Instance) InvalidateCache(t cluster.T, name string) error {
	t.Helper()
	const nameField = 2<<3 | 2
	query := append([]byte{nameField, byte(len(name) % 126)}, name...)
	frame := append([]byte{0, 0, 0, 0, byte(len(query) % 128)}, query...)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+a.server+"/cluster.ClusterService/InvalidateCache", bytes.NewReader(frame))
	cluster.Must(t, err)
	request.Header.Set("Content-Type", "application/grpc-web+proto")
	response, err := http.DefaultClient.Do(request)
	cluster.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || !bytes.Contains(body, []byte("grpc-status: 0")) {
		return fmt.Errorf("invalidating the cache of %s: %s: %s", name, response.Status, response.Header.Get("Grpc-Message"))
	}
	return nil
}
