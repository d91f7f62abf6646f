package git

import (
	"fmt"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gitonly.dev/gitonly/internal/text/credential"
)

var scpLike = regexp.MustCompile(`^(?:\w[\w.-]*@)?(\w[\w.-]*):([^:-].*)$`)

// parse reads the URLs that the engines take. It refuses git's remote helpers, which run programs.
func parse(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	switch match := scpLike.FindStringSubmatch(address); {
	case strings.ContainsFunc(address, unicode.IsControl):
	case filepath.IsAbs(address):
		return &url.URL{Scheme: "file", Path: filepath.ToSlash(address)}, nil
	case match != nil && !strings.Contains(address, "://"):
		return &url.URL{Scheme: "ssh", Host: match[1], Path: "/" + strings.TrimPrefix(match[2], "/")}, nil
	case err == nil && slices.Contains([]string{"https", "http", "ssh", "git", "file"}, parsed.Scheme) &&
		!strings.HasPrefix(parsed.Host, "-") && !strings.HasPrefix(parsed.User.Username(), "-"):
		return parsed, nil
	}
	return nil, fmt.Errorf("%q is not the URL of a Git repository", credential.Redact(address))
}

// identify is the same for all of a repository's URLs on one host.
func identify(address string) string {
	parsed, err := parse(address)
	if err != nil {
		return address
	}
	if azure := azureSite(parsed); azure != nil {
		parsed = azure
	}
	// Bitbucket Data Center has /scm in its web URLs only.
	return strings.ToLower(parsed.Hostname() + strings.TrimPrefix(projectPath(parsed), "/scm"))
}

func projectPath(parsed *url.URL) string {
	return strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), ".git")
}

// azureSite is the web address of a repository of Azure DevOps, and nil for any other.
func azureSite(parsed *url.URL) *url.URL {
	host, parts := strings.ToLower(parsed.Hostname()), strings.Split(strings.Trim(projectPath(parsed), "/"), "/")
	organization, isOldHost := strings.CutSuffix(host, ".visualstudio.com")
	switch {
	case !isOldHost && !strings.HasSuffix(host, "dev.azure.com"):
		return nil
	case len(parts) == 4 && parts[0] == "v3":
		parts = []string{parts[1], parts[2], "_git", parts[3]}
	case isOldHost:
		parts = slices.Insert(slices.DeleteFunc(parts, func(part string) bool { return part == "DefaultCollection" }), 0, organization)
	}
	return &url.URL{Scheme: "https", Host: "dev.azure.com", Path: "/" + path.Join(parts...)}
}

// isInCluster reports whether a host is a Service's name.
func isInCluster(host string) bool {
	return strings.HasSuffix(host, ".svc") || strings.Contains(host, ".svc.")
}

// siteOf prefers the URL that the user's url.insteadOf leads to, unless that is only an alias or a tunnel.
func siteOf(deployed, rewritten string) string {
	own, err := parse(rewritten)
	engines, fault := parse(deployed)
	if err != nil || fault != nil || own.Hostname() == "" {
		return deployed
	}
	if host := own.Hostname(); isInCluster(engines.Hostname()) || strings.Contains(host, ".") && net.ParseIP(host) == nil {
		return rewritten
	}
	return deployed
}

var offeredLink = regexp.MustCompile(`(?m)^remote:\s+(https?://\S*(?:/pull/new/|/pull-requests|/merge_requests/new|/compare/|/pulls/new)\S*)\s*$`)

// pullRequestLink goes by the host's name. For any other host, it is the link that the server gave in answer to the push, if any.
func pullRequestLink(address, base, branch, answer string) string {
	parsed, err := parse(address)
	if err != nil {
		return ""
	}
	site := url.URL{Scheme: "https", Host: strings.TrimPrefix(strings.TrimPrefix(parsed.Hostname(), "altssh."), "ssh."), Path: projectPath(parsed)}
	if strings.HasPrefix(parsed.Scheme, "http") {
		site.Scheme, site.Host = parsed.Scheme, parsed.Host
	}
	isOn := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(parsed.Hostname()), name) })
	}
	project, repository, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(site.Path, "/scm/"), "/"), "/")
	offered := ""
	if match := offeredLink.FindStringSubmatch(answer); match != nil && !strings.Contains(match[1], ".svc") {
		offered = credential.Redact(match[1])
	}
	switch azure := azureSite(parsed); {
	case isInCluster(parsed.Hostname()):
		return offered
	case azure != nil:
		site = *azure
		site.Path, site.RawQuery = site.Path+"/pullrequestcreate", url.Values{"sourceRef": {branch}, "targetRef": {base}}.Encode()
	case isOn("github"):
		site.Path, site.RawQuery = site.Path+"/compare/"+base+"..."+branch, "expand=1"
	case isOn("gitlab"):
		site.Path += "/-/merge_requests/new"
		site.RawQuery = url.Values{"merge_request[source_branch]": {branch}, "merge_request[target_branch]": {base}}.Encode()
	case site.Host == "bitbucket.org":
		site.Path, site.RawQuery = site.Path+"/pull-requests/new", url.Values{"source": {branch}, "dest": {base}}.Encode()
	case isOn("bitbucket"):
		site.Path = "/projects/" + strings.ToUpper(project) + "/repos/" + repository + "/pull-requests"
		site.RawQuery = "create&" + url.Values{"sourceBranch": {"refs/heads/" + branch}, "targetBranch": {"refs/heads/" + base}}.Encode()
	case isOn("gitea", "forgejo", "codeberg"):
		site.Path += "/compare/" + base + "..." + branch
	default:
		return offered
	}
	return site.String()
}
