// Package manifests loads policies and webhook configurations from files. They are in force from the
// server's first request, and no client can change or even see them.
package manifests

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/resource"
)

// A Dir has the objects of one plugin's directory, as they were when all of its files were last valid.
type Dir struct {
	objects atomic.Pointer[[]resource.Object]
}

// Follow loads a plugin's directory, and loads it again whenever its files change. Without a path it returns nil.
func Follow(reg resource.Registry, watcher configfile.Watcher, plugin, path string) (*Dir, error) {
	if path == "" {
		return nil, nil
	}
	d := &Dir{}
	load := func() error {
		files, err := filesIn(path)
		if err != nil {
			return err
		}
		objects, err := read(reg, watcher.Log, plugin, files)
		if err != nil {
			return err
		}
		d.objects.Store(&objects)
		watcher.Log.Info("loaded admission manifests", "plugin", plugin, "dir", path, "files", len(files), "objects", len(objects))
		return nil
	}
	return d, watcher.FollowListed(load, func() []string {
		files, err := filesIn(path)
		if err != nil {
			return []string{path} // a change, so that load reports the error
		}
		return files
	})
}

// filesIn returns a directory's own YAML and JSON files, in the order of their names.
func filesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var files []string
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, statErr := os.Stat(path)
		if statErr == nil && !info.Mode().IsRegular() { // reading a pipe would never end
			return nil, errors.New(path + " is not a regular file")
		}
		files = append(files, path)
	}
	return files, err
}

// Derive returns a function that gives what build makes of a directory's objects, and builds it anew after each reload.
// If d is nil, the function gives nil.
func Derive[V any](d *Dir, build func(objects []resource.Object) *V) func() *V {
	type derived struct {
		from  *[]resource.Object
		value *V
	}
	var latest atomic.Pointer[derived]
	return func() *V {
		if d == nil {
			return nil
		}
		objects, known := d.objects.Load(), latest.Load()
		if known == nil || known.from != objects {
			known = &derived{objects, build(*objects)}
			latest.Store(known)
		}
		return known.value
	}
}
