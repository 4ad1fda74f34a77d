package history

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// changedFields returns the paths at which two objects differ, without those that change with every write.
func changedFields(before, after map[string]any) []string {
	return slices.DeleteFunc(appendChanged(nil, "", before, after), func(path string) bool {
		return path == "metadata.resourceVersion" || path == "metadata.generation"
	})
}

func appendChanged(paths []string, path string, before, after any) []string {
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, _ := before.([]any)
	newList, _ := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
	case (wasMap || before == nil) && (isMap || after == nil) && len(oldMap)+len(newMap) > 0:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(newMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			paths = appendChanged(paths, strings.TrimPrefix(path+"."+key, "."), oldMap[key], newMap[key])
		}
	case len(oldList) > 0 && len(oldList) == len(newList):
		for i := range oldList {
			paths = appendChanged(paths, fmt.Sprintf("%s[%d]", path, i), oldList[i], newList[i])
		}
	default:
		paths = append(paths, path)
	}
	return paths
}
