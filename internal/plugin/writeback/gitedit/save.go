package gitedit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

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
	if err := errors.Join(c.root.MkdirAll(path.Dir(name), 0o777), c.root.WriteFile(draftOf(name), c.pending[name], 0o666)); err != nil {
		return err
	}
	if info, err := c.root.Stat(name); err == nil {
		return c.root.Chmod(draftOf(name), info.Mode().Perm())
	}
	return nil
}
