package gitedit

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// checkout is a folder, with changes that stay in memory until save. Its paths are slash-separated
// and relative, and os.Root keeps them inside, whatever the links.
type checkout struct {
	name string // as the user gave it
	top  string // absolute, with links resolved
	root *os.Root
	// fixed says why it must not be changed.
	fixed error
	// changed is called whenever pending is.
	changed func()
	// unknowns has values that no file may gain.
	unknowns *expand.Unknowns
	parsed   memo[string, *yamledit.File]
	// listed has the files below a folder, and charts those of them that a chart reads.
	listed, charts memo[string, []string]
	linked         memo[string, []string]
	// survey is made on first use.
	survey *survey
	// pending has nil for a file that is to be removed. It is replaced and never changed, so that a snapshot can keep it.
	pending map[string][]byte
	// replaced has what save found, and nil for a file that it created.
	replaced map[string][]byte
}

func openCheckout(dir string) (*checkout, error) {
	top, err := filepath.Abs(dir)
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(top)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the checkout %s: %w", dir, err)
	}
	return &checkout{name: dir, top: top, root: root, changed: func() {}, unknowns: expand.NewUnknowns()}, nil
}

func (c *checkout) close() { _ = c.root.Close() }

func (c *checkout) absolute(name string) string {
	return filepath.Join(c.top, filepath.FromSlash(name))
}

func (c *checkout) isDir(name string) bool {
	info, err := c.root.Stat(name)
	return err == nil && info.IsDir()
}

func (c *checkout) exists(name string) bool {
	if content, isPending := c.pending[name]; isPending {
		return content != nil
	}
	_, err := c.root.Lstat(name)
	return err == nil
}

func (c *checkout) read(name string) ([]byte, error) {
	switch content, isPending := c.pending[name]; {
	case !isPending:
		return c.root.ReadFile(name)
	case content == nil:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	default:
		return content, nil
	}
}

// parse returns a file that the caller may change.
func (c *checkout) parse(name string) (*yamledit.File, error) {
	content, err := c.read(name)
	if err != nil {
		return nil, err
	}
	return c.parseText(name, content)
}

func (c *checkout) parseText(name string, content []byte) (*yamledit.File, error) {
	file, err := c.parsed.get(string(content), func() (*yamledit.File, error) { return yamledit.Parse(content) })
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return new(*file), nil
}

// document is the first of a file's, or nil.
func (c *checkout) document(name string) map[string]any {
	file, err := c.parse(name)
	if err != nil {
		return nil
	}
	return asMap(valueAt(file.Documents(), 0))
}

// apply changes a file in memory.
func (c *checkout) apply(name string, ops ...yamledit.Op) error {
	if len(ops) == 0 {
		return nil
	}
	return c.change(name, func(file *yamledit.File) error { return file.Apply(ops...) })
}

func (c *checkout) change(name string, change func(*yamledit.File) error) error {
	if err := c.checkWritable(name); err != nil {
		return err
	}
	file, err := c.parse(name)
	if err != nil {
		return err
	}
	if err := change(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return c.write(name, file.Bytes())
}

// write replaces a file in memory, or with nil removes it.
func (c *checkout) write(name string, content []byte) error {
	old, _ := c.read(name)
	if err := c.checkWritable(name); err != nil {
		return err
	} else if expand.HasUnknown(string(content)) && !expand.HasUnknown(string(old)) {
		return fmt.Errorf("%s would have to repeat a value that you may not read", name)
	} else if variable := c.secretGained(old, content); variable != "" {
		return fmt.Errorf("%s would have to hold the value of ${%s}, which a Secret may set; write that variable there by hand", name, variable)
	} else if c.credentialsIn(content) > c.credentialsIn(old) {
		return fmt.Errorf("%s would have to hold a password or token, which is never written to Git", name)
	}
	pending := map[string][]byte{}
	maps.Copy(pending, c.pending)
	pending[name], c.pending = content, pending
	c.changed()
	return nil
}

// secretGained names a variable whose value an edit brings into a file, although only a Secret may have had it.
func (c *checkout) secretGained(old, content []byte) (variable string) {
	before, after := string(old), string(content)
	for value, name := range c.unknowns.Secrets() {
		if len(value) >= shortestSecret && reveals(after, value) && !reveals(before, value) {
			variable = max(variable, name)
		}
	}
	return variable
}

// reveals finds a secret as it is, or as a quoted string spells it.
func reveals(text, secret string) bool {
	return strings.Contains(text, secret) || strings.Contains(text, strings.Trim(plain.JSON(secret), `"`))
}

// credentialsIn counts the values of a file that hold one. An edit may have to repeat a list or a text that it did not change.
func (c *checkout) credentialsIn(content []byte) (count int) {
	var values any = string(content)
	if file, err := c.parseText("", content); err == nil {
		values = file.Documents()
	}
	credential.Replace("", values, func(string) any { count++; return nil })
	return count
}

// saysGenerated matches the comments with which a generated file starts.
var saysGenerated = regexp.MustCompile(`(?im)do(?: not|n't) (?:\w+ )?(?:edit|modify)|auto-?generated|^#\s*generated (?:by|from|with)|` +
	`(?:this (?:file|manifest)|code) (?:is |was |has been )?(?:\w+ly )?generated`)

var leadingComments = regexp.MustCompile(`^(?:\x{feff}|\s|---|#.*)*`)

func (c *checkout) checkWritable(name string) error {
	if c.fixed != nil {
		return c.fixed
	}
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.EqualFold(part, ".git") }) {
		return fmt.Errorf("%s is in Git's own folder", name)
	}
	for part := name; part != "." && part != "/"; part = path.Dir(part) {
		if resolved, err := filepath.EvalSymlinks(c.absolute(part)); err == nil && resolved != c.absolute(part) {
			return fmt.Errorf("%s is reached through a symbolic link, so other folders may share it", name)
		} else if c.exists(path.Join(part, ".git")) {
			return fmt.Errorf("%s is in the submodule %s, which is another repository", name, part)
		}
	}
	if content, _ := c.read(name); saysGenerated.Match(leadingComments.Find(content)) {
		return fmt.Errorf("%s says that it is generated; change what it is generated from", name)
	}
	return nil
}

// addYAML makes a new file in a folder, under a name that is free.
func (c *checkout) addYAML(dir, stem string, content []byte) (name string, err error) {
	stem = strings.TrimLeft(unsafeInFileName.ReplaceAllString(strings.ToLower(stem), "-"), ".")
	name = stem + ".yaml"
	for n := 2; c.exists(path.Join(dir, name)); n++ {
		name = fmt.Sprintf("%s-%d.yaml", stem, n)
	}
	if neighbour, err := c.read(c.kustomizationIn(dir)); err == nil && bytes.Contains(neighbour, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
	}
	return name, c.write(path.Join(dir, name), content)
}

var unsafeInFileName = regexp.MustCompile(`[^a-z0-9.-]+`)

// filesBelow lists the files at any depth in a folder, in order. It leaves out Git's own folder.
func (c *checkout) filesBelow(dir string) []string {
	files, _ := c.listed.get(dir, func() (files []string, err error) {
		err = fs.WalkDir(c.root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && entry.Name() == ".git" {
				return fs.SkipDir
			} else if err == nil && !entry.IsDir() {
				files = append(files, name)
			}
			return nil // What cannot be read declares nothing.
		})
		slices.Sort(files)
		return files, err
	})
	for name, content := range c.pending {
		switch i, isListed := slices.BinarySearch(files, name); {
		case isListed && content == nil:
			files = slices.Delete(slices.Clone(files), i, i+1)
		case !isListed && content != nil && isBelow(dir, name):
			files = slices.Insert(slices.Clone(files), i, name)
		}
	}
	return files
}

func isBelow(dir, name string) bool {
	return dir == "." && !strings.HasPrefix(name, "../") || strings.HasPrefix(name, dir+"/")
}

// isHidden is true of a path with a part that starts with a dot.
func isHidden(name string) bool { return strings.Contains("/"+name, "/.") }

// inside resolves a path from the cluster as the engines do, where a leading slash means the top of the checkout.
func inside(dir, name string) (string, error) {
	if strings.HasPrefix(name, "/") {
		dir = "."
	}
	joined := path.Join(dir, strings.TrimLeft(name, "/"))
	if joined == ".." || strings.HasPrefix(joined, "../") {
		return "", fmt.Errorf("%s leads out of the checkout", name)
	}
	return joined, nil
}
