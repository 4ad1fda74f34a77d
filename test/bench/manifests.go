package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A manifest is an object from a file. Those from one folder are a project's, and share a namespace.
type manifest struct {
	*unstructured.Unstructured
	project int
	body    string
}

// Objects of these groups would make the server dial an address from a file, or hold back the requests that follow.
var skippedGroups = []string{"admissionregistration.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io"}

// readManifests reads the YAML files below a folder, in the order of their names.
func readManifests(root string) (manifests []manifest, err error) {
	projects := map[string]int{}
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" && filepath.Ext(path) != ".yml" {
			return err
		}
		folder := filepath.Dir(path)
		if _, known := projects[folder]; !known {
			projects[folder] = len(projects)
		}
		more, err := readManifestFile(path, projects[folder])
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		manifests = append(manifests, more...)
		return nil
	})
	if err == nil && len(manifests) == 0 {
		return nil, fmt.Errorf("%s has no manifests", root)
	}
	return manifests, err
}

func readManifestFile(path string, project int) (manifests []manifest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for documents := yaml.NewYAMLToJSONDecoder(file); ; {
		object := &unstructured.Unstructured{}
		err := documents.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return manifests, nil
		}
		if err != nil {
			return nil, err
		}
		if object.GetName() == "" || slices.Contains(skippedGroups, object.GroupVersionKind().Group) {
			continue
		}
		for _, field := range []string{"namespace", "uid", "resourceVersion", "managedFields"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			unstructured.RemoveNestedField(object.Object, "spec", "conversion") // which is a webhook too
		}
		annotations := map[string]string{"example.com/origin": mark}
		maps.Copy(annotations, object.GetAnnotations())
		object.SetAnnotations(annotations)
		body, err := json.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest{object, project, string(body)})
	}
}

// manifestsOnce is one copy of each manifest, with the CRDs.
func manifestsOnce(manifests []manifest) func(*server) func() stored {
	return func(s *server) func() stored {
		in := newInstaller(s, manifests, 1)
		return func() stored {
			in.installFirst(manifests)
			return in.result()
		}
	}
}

// manifestsCopied is more copies of the manifests that have a namespace. The first copy, with the CRDs, is not counted.
func manifestsCopied(manifests []manifest, copies int) func(*server) func() stored {
	return func(s *server) func() stored {
		in := newInstaller(s, manifests, 1+copies)
		accepted := slices.DeleteFunc(in.installFirst(manifests), func(p placed) bool { return !p.resource.Namespaced })
		in.paths = nil
		return func() stored {
			s.parallel(fillers, 0, upTo(copies*len(accepted)), func(n int) error {
				in.create(accepted[n%len(accepted)], 1+n/len(accepted))
				return nil
			})
			return in.result()
		}
	}
}

// placed is a manifest and its resource.
type placed struct {
	manifest
	resource metav1.APIResource
}

type installer struct {
	*server
	mutex sync.Mutex
	// paths are those of the objects that count. collections has the number of all that were stored, by the path that lists them.
	paths       []string
	collections map[string]int
	listPaths   map[schema.GroupKind]string
}

func projectNamespace(project, edition int) string {
	return fmt.Sprintf("project-%d-copy-%d", project, edition)
}

func newInstaller(s *server, manifests []manifest, copies int) *installer {
	projects := 1 + slices.MaxFunc(manifests, func(a, b manifest) int { return a.project - b.project }).project
	s.parallel(0, 0, upTo(projects*copies), func(n int) error { return s.createNamespace(projectNamespace(n%projects, n/projects)) })
	return &installer{server: s, collections: map[string]int{}, listPaths: map[schema.GroupKind]string{}}
}

func groupVersionPath(version string) string {
	if strings.Contains(version, "/") {
		return "/apis/" + version
	}
	return "/api/" + version
}

// installFirst creates the manifests in their order, and returns those that the server accepts.
func (in *installer) installFirst(manifests []manifest) (accepted []placed) {
	discovered := map[string][]metav1.APIResource{}
	for _, m := range manifests {
		version := m.GetAPIVersion()
		if _, known := discovered[version]; !known {
			discovered[version] = in.discover(version)
		}
		i := slices.IndexFunc(discovered[version], func(r metav1.APIResource) bool { return r.Kind == m.GetKind() && !strings.Contains(r.Name, "/") })
		if i < 0 || !in.create(placed{m, discovered[version][i]}, 0) {
			continue
		}
		accepted = append(accepted, placed{m, discovered[version][i]})
		if m.GetKind() == "CustomResourceDefinition" {
			in.await(in.user, call{path: crdsPath + "/" + m.GetName(), text: "InitialNamesAccepted"})
			clear(discovered)
		}
	}
	in.say("  the server accepts %d of %d manifests", len(accepted), len(manifests))
	if len(accepted) == 0 {
		in.fail(errors.New("the server accepts none of the manifests"))
	}
	return accepted
}

func (in *installer) discover(version string) []metav1.APIResource {
	answer, err := in.user.fetch(in.ctx, call{path: groupVersionPath(version)})
	if isClientError(err) {
		return nil
	}
	in.check(err)
	var list metav1.APIResourceList
	in.check(json.Unmarshal(answer, &list))
	return list.APIResources
}

// create reports whether the server accepts an object. Samples are often invalid, or claim a name or a port that is taken.
func (in *installer) create(p placed, edition int) bool {
	root := groupVersionPath(p.GetAPIVersion())
	path := root + "/" + p.resource.Name
	if p.resource.Namespaced {
		path = root + "/namespaces/" + projectNamespace(p.project, edition) + "/" + p.resource.Name
	}
	err := in.user.do(in.ctx, post(path, "%s", p.body))
	if isClientError(err) {
		return false
	}
	in.check(err)
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.paths = append(in.paths, path+"/"+url.PathEscape(p.GetName()))
	in.collections[in.listPath(p)]++
	return true
}

// listPath returns the path that lists a manifest's resource, in the version in which the first of them was written.
func (in *installer) listPath(p placed) string {
	resource := p.GroupVersionKind().GroupKind()
	if in.listPaths[resource] == "" {
		in.listPaths[resource] = groupVersionPath(p.GetAPIVersion()) + "/" + p.resource.Name
	}
	return in.listPaths[resource]
}

func (in *installer) result() stored {
	if len(in.paths) == 0 {
		in.fail(errors.New("no manifest was stored"))
	}
	objects := stored{count: len(in.paths), get: func(n int) call { return call{path: in.paths[n], text: mark, times: 1} }}
	for path, count := range in.collections {
		objects.lists = append(objects.lists, call{path: path, text: mark, times: count})
	}
	return objects
}
