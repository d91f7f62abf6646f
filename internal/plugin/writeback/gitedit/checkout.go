package gitedit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// checkout is a folder, with changes that stay in memory until save. Its paths are slash-separated
// and relative, and os.Root keeps them inside, whatever the links.
type checkout struct {
	name string // as the user gave it
	top  string // absolute, with links resolved
	root *os.Root
	// pending has nil for a file that is to be removed.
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
	return &checkout{name: dir, top: top, root: root, pending: map[string][]byte{}}, nil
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

func (c *checkout) parse(name string) (*yamledit.File, error) {
	content, err := c.read(name)
	if err != nil {
		return nil, err
	}
	file, err := yamledit.Parse(content)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return file, nil
}

// apply changes a file in memory.
func (c *checkout) apply(name string, ops ...yamledit.Op) error {
	if len(ops) == 0 {
		return nil
	}
	return c.change(name, func(file *yamledit.File) error {
		for _, op := range ops {
			if err := file.Apply(op); err != nil {
				return err
			}
		}
		return nil
	})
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
	c.pending[name] = file.Bytes()
	return nil
}

func (c *checkout) checkWritable(name string) error {
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.EqualFold(part, ".git") }) {
		return fmt.Errorf("%s is in Git's own folder", name)
	}
	for _, name := range []string{name, path.Dir(name)} {
		if resolved, err := filepath.EvalSymlinks(c.absolute(name)); err == nil && resolved != c.absolute(name) {
			return fmt.Errorf("%s is reached through a symbolic link, so other folders may share it", name)
		}
	}
	return nil
}

// add makes a new file in a folder, under a name that is free.
func (c *checkout) add(dir, stem string, content []byte) (name string, err error) {
	stem = strings.TrimLeft(unsafeInFileName.ReplaceAllString(strings.ToLower(stem), "-"), ".")
	name = stem + ".yaml"
	for n := 2; c.exists(path.Join(dir, name)); n++ {
		name = fmt.Sprintf("%s-%d.yaml", stem, n)
	}
	if err := c.checkWritable(path.Join(dir, name)); err != nil {
		return "", err
	}
	if neighbour, err := c.read(c.kustomizationIn(dir)); err == nil && bytes.Contains(neighbour, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
	}
	c.pending[path.Join(dir, name)] = content
	return name, nil
}

var unsafeInFileName = regexp.MustCompile(`[^a-z0-9.-]+`)

// walk visits what is below dir, but not Git's own folder or other hidden ones.
func (c *checkout) walk(dir string, visit func(name string, isDir bool) error) error {
	return fs.WalkDir(c.root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != dir && entry.Name()[0] == '.':
			return fs.SkipDir
		default:
			return visit(name, entry.IsDir())
		}
	})
}

// save writes every file beside its place first, so that a full disk or a read-only folder leaves all as it was.
func (c *checkout) save() ([]File, error) {
	var files []File
	defer func() {
		for _, file := range files {
			_ = c.root.Remove(draftOf(file.Path))
		}
	}()
	c.replaced = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(c.pending)) {
		old, err := c.root.ReadFile(name)
		file := File{Dir: c.name, Path: name, Created: errors.Is(err, fs.ErrNotExist), Deleted: c.pending[name] == nil}
		if file.Deleted && file.Created || !file.Deleted && err == nil && bytes.Equal(old, c.pending[name]) {
			continue
		}
		files, c.replaced[name] = append(files, file), old
		if err := c.draft(name); err != nil {
			return nil, fmt.Errorf("cannot write %s, so no file was changed: %w", name, err)
		}
	}
	for i, file := range files {
		err := c.root.Rename(draftOf(file.Path), file.Path)
		if err == nil && file.Deleted {
			err = c.root.Remove(file.Path)
		}
		if err != nil {
			return files[:i], fmt.Errorf("cannot replace %s, after %d other files were written: %w", file.Path, i, err)
		}
	}
	return files, nil
}

// restore takes back a save.
func (c *checkout) restore() error {
	c.pending = c.replaced
	_, err := c.save()
	return err
}

func draftOf(name string) string {
	return path.Join(path.Dir(name), fmt.Sprintf(".%s.gitonly-%d", path.Base(name), os.Getpid()))
}

func (c *checkout) draft(name string) error {
	if err := c.root.WriteFile(draftOf(name), c.pending[name], 0o666); err != nil {
		return err
	}
	if info, err := c.root.Stat(name); err == nil {
		return c.root.Chmod(draftOf(name), info.Mode().Perm())
	}
	return nil
}
