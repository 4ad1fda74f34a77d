package mvcc

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func checkTree(t *testing.T, got tree[int], want map[string]int, from string) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(want))
	rank, _ := slices.BinarySearch(keys, from)
	var rest []string
	for key, value := range got.from(from) {
		if value != want[key] || got.get(key) != value {
			t.Fatalf("%s has %d, and get gives %d; want %d", key, value, got.get(key), want[key])
		}
		rest = append(rest, key)
	}
	if got.len() != len(keys) || got.rank(from) != rank || !slices.Equal(rest, keys[rank:]) || got.get(from) != want[from] {
		t.Fatalf("the tree has %d keys, %d below %q and %d from there; want %d and %d below", got.len(), got.rank(from), from, len(rest), len(keys), rank)
	}
}

func TestEveryVersionOfATreeMatchesAMap(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	key := func() string { return fmt.Sprint(dice.IntN(4000)) }
	model := map[string]int{}
	for range 700 {
		model[key()] = -1
	}
	current := buildTree(model)
	var versions []tree[int]
	var models []map[string]int
	// The tree grows to three levels, shrinks to nothing and grows again.
	for _, deletes := range []int{10, 60, 100, 100, 100, 100, 100, 100, 20} {
		for step := range 8000 {
			k := key()
			if dice.IntN(100) < deletes {
				current = current.without(k)
				delete(model, k)
			} else {
				current, model[k] = current.with(k, step+1), step+1
			}
			if step%500 == 0 {
				versions, models = append(versions, current), append(models, maps.Clone(model))
			}
		}
	}
	if !slices.ContainsFunc(versions, func(v tree[int]) bool { return v.root == nil }) {
		t.Error("the tree was never emptied")
	}
	for i, version := range versions {
		checkTree(t, version, models[i], "")
		checkTree(t, version, models[i], key())
	}
}
