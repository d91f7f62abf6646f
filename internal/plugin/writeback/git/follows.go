package git

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Follows implements gitedit.Repositories. In doubt it reports true, since an app that is wrongly left out would change unchecked.
func (w *Workspace) Follows(dir string, source v1alpha1.Source) bool {
	if i := slices.IndexFunc(w.clones, func(c *clone) bool { return c.dir == dir }); i >= 0 {
		c := w.clones[i]
		at, err := c.remote.resolve(source.Revision)
		return maybeSame(source.URL, c.remote.url) && err == nil && (at.ref == c.ref || at.isFollowed && at.base == c.base)
	}
	isRepository := w.remotes[identify(source.URL)] != "" || slices.ContainsFunc(w.served, func(own v1alpha1.Source) bool { return maybeSame(source.URL, own.URL) })
	return dir == w.Dir && (isRepository || len(w.served)+len(w.remotes) == 0) &&
		(len(w.served) == 0 || slices.ContainsFunc(w.served, func(own v1alpha1.Source) bool { return w.mayGetMerge(source.Revision, own.Revision) }))
}

// maybeSame also takes a repository of the same name elsewhere for a mirror.
func maybeSame(a, b string) bool { return path.Base(identify(a)) == path.Base(identify(b)) }

var version = regexp.MustCompile(`(?:^|[-/])v?\d+\.\d+`)

// branchOf is empty for a revision that is no branch, and HEAD for a default branch whose name is not known.
func (w *Workspace) branchOf(revision string) string {
	switch {
	case revision == "" || revision == "HEAD":
		return cmp.Or(w.defaultBranch, "HEAD")
	case commitID.MatchString(revision), shortCommit.MatchString(revision), versionRange.MatchString(revision), strings.HasPrefix(revision, "refs/tags/"):
		return ""
	default:
		return strings.TrimPrefix(revision, "refs/heads/")
	}
}

// mayGetMerge reports whether an app at one revision may deploy a fix that is made for another.
func (w *Workspace) mayGetMerge(revision, fixed string) bool {
	theirs, ours := w.branchOf(revision), cmp.Or(w.branchOf(fixed), w.branchOf("HEAD"))
	return revision == fixed || theirs == ours || theirs == "HEAD" || theirs != "" && !version.MatchString(theirs) && (ours == "HEAD" || version.MatchString(ours))
}

// WrongBranch says so if the user's checkout is on another branch than the app deploys. It is empty otherwise.
func (w *Workspace) WrongBranch() string {
	if w.branch == "" || len(w.served) == 0 || slices.ContainsFunc(w.served, func(own v1alpha1.Source) bool {
		return slices.Contains([]string{w.branch, "HEAD"}, w.branchOf(own.Revision))
	}) {
		return ""
	}
	return fmt.Sprintf("%s is on the branch %s, and the app deploys %s.", w.Dir, w.branch, cmp.Or(w.branchOf(w.served[0].Revision), w.served[0].Revision))
}
