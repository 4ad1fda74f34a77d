package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/util"
)

const metaTypes = "io.k8s.apimachinery.pkg.apis.meta.v1."

type groupVersionKind struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

// registeredKinds returns the kinds of each type, by its name in OpenAPI. It reads them
// from the packages' register.go, which spares compiling every version of every group.
func (l *libraries) registeredKinds() map[string][]groupVersionKind {
	groupName := regexp.MustCompile(`const GroupName = "(.*)"`)
	knownType := regexp.MustCompile(`&(\w+)\{\}`)
	files := map[string]string{}
	for _, root := range []string{"k8s.io/api", "k8s.io/apiextensions-apiserver/pkg/apis", "k8s.io/kube-aggregator/pkg/apis"} {
		dir := l.sourceDir(root)
		for _, file := range must(filepath.Glob(dir + "/*/v*/register.go")) {
			files[root+strings.TrimPrefix(filepath.Dir(file), dir)] = file
		}
	}
	kinds := map[string][]groupVersionKind{}
	for pkg, file := range files {
		source := string(must(os.ReadFile(file)))
		group, version := groupName.FindStringSubmatch(source)[1], filepath.Base(pkg)
		for _, match := range knownType.FindAllStringSubmatch(source, -1) {
			kinds[util.ToRESTFriendlyName(pkg+"."+match[1])] = []groupVersionKind{{group, match[1], version}}
		}
		if group != "apidiscovery.k8s.io" {
			for _, kind := range []string{"DeleteOptions", "WatchEvent"} {
				kinds[metaTypes+kind] = append(kinds[metaTypes+kind], groupVersionKind{group, kind, version})
			}
		}
	}
	for _, gvks := range kinds {
		slices.SortFunc(gvks, func(a, b groupVersionKind) int {
			return strings.Compare(a.Group+"/"+a.Version+",", b.Group+"/"+b.Version+",")
		})
	}
	for _, kind := range []string{"APIGroup", "APIGroupList", "APIResourceList", "APIVersions", "Status"} {
		kinds[metaTypes+kind] = []groupVersionKind{{"", kind, "v1"}}
	}
	return kinds
}

// structs has, for each struct by its full Go name, its fields' types and JSON tags by their Go names.
type structs map[string]map[string]string

func (l *libraries) structs() structs {
	all := structs{}
	for pkg, dir := range l.packages {
		for _, file := range must(filepath.Glob(dir + "/*types*.go")) {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			ast.Inspect(must(parser.ParseFile(token.NewFileSet(), file, nil, 0)), func(node ast.Node) bool {
				if spec, ok := node.(*ast.TypeSpec); ok {
					if body, ok := spec.Type.(*ast.StructType); ok {
						all[pkg+"."+spec.Name.Name] = fieldsOf(body)
					}
				}
				return true
			})
		}
	}
	return all
}

func fieldsOf(body *ast.StructType) map[string]string {
	fields := map[string]string{}
	for _, field := range body.Fields.List {
		goType, tag := types.ExprString(field.Type), ""
		name := goType[strings.LastIndex(goType, ".")+1:]
		if len(field.Names) > 0 {
			name = field.Names[0].Name
		}
		if field.Tag != nil {
			tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json")
		}
		fields[name] = fmt.Sprintf("%s %q", goType, strings.TrimSuffix(tag, ",inline"))
	}
	return fields
}

// fieldNames returns the names of each struct's fields, with spaces between.
func (s structs) fieldNames() map[string]string {
	names := map[string]string{}
	for name, fields := range s {
		names[name] = strings.Join(slices.Sorted(maps.Keys(fields)), " ")
	}
	return names
}

// logChangesSince logs the fields that a release has lost or changed. No table can express those, so they need a look.
func (s structs) logChangesSince(earlier structs, minor string) {
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		for _, field := range slices.Sorted(maps.Keys(earlier[name])) {
			if was, is := earlier[name][field], s[name][field]; s[name] != nil && was != is {
				log.Printf("changed in 1.%s: %s.%s was [%s], is [%s]", minor, name, field, was, is)
			}
		}
	}
}
