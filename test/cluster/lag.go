package cluster

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// StopCacheOfWindows restarts the replica behind a proxy that never delivers a watch of BreakGlass records or their parts.
// Its cache of them then lags without limit, while its other requests work.
func (r *Replica) StopCacheOfWindows(t T) {
	t.Helper()
	c, connection := r.pod.cluster, r.pod.account.Config()
	target, err := url.Parse(connection.Host)
	Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	forward.Transport, err = rest.TransportFor(connection)
	Must(t, err)

	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch query := request.URL.Query(); {
		case !strings.Contains(request.URL.Path, "/breakglass") || !query.Has("watch"):
			forward.ServeHTTP(w, request)
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity) // The informer then fills its cache with a list.
		default:
			<-request.Context().Done()
		}
	})}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", hostPort(c.NewAddress(), 0))
	Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		r.Kill()
		_ = server.Close()
	})

	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: "http://" + listener.Addr().String()}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	})
	Must(t, err)
	r.pod.account.Kubeconfig = c.WriteFile(t, "kubeconfig-*", kubeconfig)
	r.Kill()
	r.Start(t)
}
