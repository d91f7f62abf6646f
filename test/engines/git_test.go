package engines

import (
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gitonly.dev/gitonly/test/cluster"
)

// gitServer serves the repositories in a folder over HTTP.
type gitServer struct {
	cluster  *cluster.Cluster
	dir, url string
}

func startGitServer(t cluster.T, c *cluster.Cluster) *gitServer {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", c.NewAddress()+":8000")
	cluster.Must(t, err)
	g := &gitServer{cluster: c, dir: filepath.Join(c.Dir, "git"), url: "http://" + listener.Addr().String()}
	server := &http.Server{Handler: &cgi.Handler{
		Path: onPath(t, "git"),
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + g.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}}
	go func() { _ = server.Serve(listener) }() // It returns when it is closed.
	t.Cleanup(func() { server.Close() })
	return g
}

// repository is a checkout, whose commits the server offers at once.
type repository struct {
	cluster  *cluster.Cluster
	dir, url string
}

func (g *gitServer) newRepository(t cluster.T, name string) *repository {
	t.Helper()
	r := &repository{cluster: g.cluster, dir: filepath.Join(g.dir, name), url: g.url + "/" + name}
	cluster.Must(t, os.MkdirAll(r.dir, 0o750))
	r.git(t, "init", "--initial-branch=main")
	return r
}

func (r *repository) path(file string) string { return filepath.Join(r.dir, file) }

func (r *repository) write(t cluster.T, file, content string) {
	t.Helper()
	cluster.Must(t, os.MkdirAll(filepath.Dir(r.path(file)), 0o750))
	cluster.Must(t, os.WriteFile(r.path(file), []byte(content), 0o600))
}

func (r *repository) commit(t cluster.T) {
	t.Helper()
	r.git(t, "add", ".")
	r.git(t, "-c", "user.name=Developer", "-c", "user.email=dev@example.com", "commit", "--message=Change the manifests")
}

func (r *repository) head(t cluster.T) string {
	t.Helper()
	return r.git(t, "rev-parse", "HEAD")
}

func (r *repository) git(t cluster.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(r.cluster.Admin.Run(t, "git", append([]string{"-C", r.dir}, args...)...).Must(t).Stdout)
}

func onPath(t cluster.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	cluster.Must(t, err)
	return path
}
