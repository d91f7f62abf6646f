package gitedit

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	gitignore "github.com/monochromegane/go-gitignore"

	"gitonly.dev/gitonly/internal/slice"
)

// alwaysIgnored is what source-controller leaves out of a repository by default, as far as it could be text.
const alwaysIgnored = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\ncodeship-services.yml\n" +
	"codeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml\n"

// ignoredByFlux goes by each .sourceignore on the way to a file, and by the rules of the source's own.
func (c *checkout) ignoredByFlux(ownRules string) func(name string) bool {
	var matchers memo[string, gitignore.IgnoreMatcher]
	return func(name string) bool {
		for dir := path.Dir(name); ; dir = path.Dir(dir) {
			matcher, _ := matchers.get(dir, func() (gitignore.IgnoreMatcher, error) {
				rules, _ := c.read(path.Join(dir, ".sourceignore")) // Few folders have one.
				if dir == "." {
					rules = slices.Concat([]byte(alwaysIgnored), rules, []byte("\n"+ownRules))
				}
				return gitignore.NewGitIgnoreFromReader(dir, bytes.NewReader(rules)), nil
			})
			for part := name; part != dir; part = path.Dir(part) {
				if matcher.Match(part, part != name) {
					return true
				}
			}
			if dir == "." {
				return false
			}
		}
	}
}

// checkNewFiles fails if the app's artifact would lack a file that an edit has made.
func (f *folder) checkNewFiles(ctx context.Context, spec map[string]any) error {
	added := slice.Without(slices.Sorted(maps.Keys(f.pending)), func(name string) bool {
		_, err := f.root.Lstat(name)
		return err == nil || f.pending[name] == nil
	})
	if len(added) == 0 {
		return nil
	}
	isIgnored := f.ignoredByFlux(textAt(f.app.fluxSource(ctx, f.app.sourceNamedBy(spec["sourceRef"])), "spec", "ignore"))
	for _, name := range added {
		// Rules that leave out a whole folder are for another source.
		if isIgnored(name) && !isIgnored(path.Join(path.Dir(name), "kustomization.yaml")) {
			return fmt.Errorf("%s would be left out of what Flux deploys, by .sourceignore or by the source's spec.ignore", name)
		}
	}
	return nil
}
