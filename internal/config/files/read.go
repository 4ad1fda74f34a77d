// Package files reads objects from files as people save them, and applies them to a server.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/configfile"
)

// An Object is one object of a manifest.
type Object struct {
	unstructured.Unstructured
	// Source says where it was read, as in "app.yaml: document 2 (line 14)".
	Source string
}

// Read returns the objects in files and folders. Of a folder it reads the .yaml, .yml and .json
// files, but for hidden ones and kustomizations, and no subfolders. If kinds are given, it passes over
// all other documents. A path that yields nothing is an error.
func Read(paths []string, kinds ...string) ([]Object, error) {
	var objects []Object
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		before := len(objects)
		for _, file := range files {
			found, err := readFile(file, kinds)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
		if len(objects) > before {
			continue
		}
		wanted := "object"
		if len(kinds) > 0 {
			wanted = strings.Join(kinds, " or ")
		}
		return nil, fmt.Errorf("%s holds no %s: name a manifest, or a folder that has .yaml, .yml or .json files directly in it", path, wanted)
	}
	return objects, nil
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) &&
			!strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "kustomization.") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

// maxFileBytes keeps a wrong path, such as a device's, from filling the memory.
const maxFileBytes = 256 << 20

func readFile(path string, kinds []string) ([]Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB, which is too large for a manifest", path, maxFileBytes>>20)
	}
	return parse(path, data, kinds)
}

// Parse is Read for what a file would hold. Errors call it by a name.
func Parse(name string, data []byte) ([]Object, error) {
	objects, err := parse(name, data, nil)
	if err == nil && len(objects) == 0 {
		return nil, fmt.Errorf("%s holds no object", name)
	}
	return objects, err
}

func parse(path string, data []byte, kinds []string) ([]Object, error) {
	data, err := plainText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	found := collector{kinds: kinds}
	number := 0
	for _, d := range split(data) {
		if len(bytes.TrimSpace(d.text)) == 0 {
			continue
		}
		value, err := d.decode()
		if err == nil && value == nil {
			continue
		}
		number++
		source := fmt.Sprintf("%s: document %d (line %d)", path, number, d.line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w%s", source, err, configfile.Hint(d.text, d.line))
		}
		if err := found.add(source, value, schema.GroupVersionKind{}); err != nil {
			return nil, fmt.Errorf("%w%s", err, configfile.Hint(d.text, d.line))
		}
	}
	return found.objects, nil
}

type collector struct {
	kinds   []string
	objects []Object
}

// add takes a document, or an item of one. implied is the kind of the items of a list such as a PodList.
func (c *collector) add(source string, value any, implied schema.GroupVersionKind) error {
	if array, isArray := value.([]any); isArray {
		return c.addItems(source+": ", array, schema.GroupVersionKind{})
	}
	fields, _ := value.(map[string]any)
	obj := Object{unstructured.Unstructured{Object: fields}, source}
	if fields != nil && obj.GetKind() == "" && implied.Kind != "" {
		obj.SetGroupVersionKind(implied)
	}
	items, hasItems := fields["items"]
	if itemKind, named := strings.CutSuffix(obj.GetKind(), "List"); named && (itemKind == "" || hasItems && obj.GetName() == "") {
		array, isArray := items.([]any)
		if !isArray && items != nil {
			return fmt.Errorf("%s: items must be a list", source)
		}
		return c.addItems(source+": items", array, obj.GroupVersionKind().GroupVersion().WithKind(itemKind))
	}
	if len(c.kinds) > 0 && !slices.Contains(c.kinds, obj.GetKind()) {
		return nil
	}
	if err := identified(fields); err != nil {
		if hasItems && obj.GetName() == "" {
			err = fmt.Errorf("kind is %q: a document that has items and no name must be a List", obj.GetKind())
		}
		return fmt.Errorf("%s: %w", source, err)
	}
	c.objects = append(c.objects, obj)
	return nil
}

func (c *collector) addItems(source string, items []any, implied schema.GroupVersionKind) error {
	for i, item := range items {
		if err := c.add(fmt.Sprintf("%s[%d]", source, i), item, implied); err != nil {
			return err
		}
	}
	return nil
}

// identified checks the fields that say where an object goes.
func identified(fields map[string]any) error {
	if fields == nil {
		return errors.New("it is not an object with apiVersion, kind and metadata")
	}
	text := map[string]string{}
	for _, path := range []string{"apiVersion", "kind", "metadata.name", "metadata.generateName", "metadata.namespace"} {
		value, _, err := unstructured.NestedFieldNoCopy(fields, strings.Split(path, ".")...)
		if err != nil {
			return errors.New("metadata must be a map")
		}
		var isText bool
		if text[path], isText = value.(string); !isText && value != nil {
			return fmt.Errorf("%s must be a string, and is %v: put it in quotes", path, value)
		}
	}
	if name := text["metadata.name"]; len(content.IsPathSegmentName(name)) > 0 {
		return fmt.Errorf("metadata.name is %q: it %s", name, content.IsPathSegmentName(name)[0])
	}
	text["metadata.name"] += text["metadata.generateName"]
	for _, path := range []string{"apiVersion", "kind", "metadata.name"} {
		if text[path] == "" {
			return fmt.Errorf("%s is missing", path)
		}
	}
	if gv, err := schema.ParseGroupVersion(text["apiVersion"]); err != nil || gv.Version == "" {
		return fmt.Errorf("apiVersion is %q: it must be like v1 or apps/v1", text["apiVersion"])
	}
	return nil
}
