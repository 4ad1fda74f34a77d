// Package sample makes random API objects, for tests that hold a fast path equal to the plain one.
// Values come from small alphabets, so that objects share keys and often differ in little.
package sample

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"
)

// Dice are a seeded source of samples.
type Dice struct {
	*rand.Rand
	filler *randfill.Filler
}

// New returns dice that give an awkward string, such as one that needs escapes, once in awkwardIn times,
// and leave out the given share of pointers, lists and maps.
func New(seed int64, awkwardIn int, absent float64) Dice {
	d := Dice{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
	text := func() string {
		if d.IntN(awkwardIn) == 0 {
			return OneOf(d, "", `"`, `\`, "<a&b>", "é", "\u2028", "\x01", "a\n\tb", "\U0001F600", "\xff", "a b", "a,}")
		}
		return OneOf(d, "a", "a-b", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k")
	}
	d.filler = randfill.NewWithSeed(seed).NilChance(absent).NumElements(0, 3).MaxDepth(14).Funcs(
		func(s *string, _ randfill.Continue) { *s = text() },
		func(n *int32, _ randfill.Continue) { *n = OneOf[int32](d, 0, 1, 9, 80, 443, 8080) },
		func(n *int64, _ randfill.Continue) { *n = OneOf[int64](d, 0, 1, -1, 1<<60) },
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse(OneOf(d, "1", "250m", "1Gi")) },
		func(v *intstr.IntOrString, _ randfill.Continue) { *v = intstr.Parse(OneOf(d, "1", "http")) },
		func(t *metav1.Time, _ randfill.Continue) { *t = OneOf(d, metav1.Time{}, metav1.Unix(1e9, 0)) },
		func(f *metav1.FieldsV1, _ randfill.Continue) { f.SetRawString(OneOf(d, `{"f:a":{}}`, `{ "f:<":{} }`)) },
		func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte(OneOf(d, `{"b":1.0,"a":[]}`, `{}`)) },
	)
	return d
}

// OneOf picks an option.
func OneOf[T any](d Dice, options ...T) T { return options[d.IntN(len(options))] }

// Fill gives random content to what obj points to.
func (d Dice) Fill(obj any) { d.filler.Fill(obj) }

// Content returns the JSON of a value, as maps and lists.
func Content(value any) (content map[string]any, err error) {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &content)
	}
	return content, err
}

// Blend returns a copy of base in which each part, once in changeIn times, is dropped, emptied, moved or taken from other.
func (d Dice) Blend(base, other any, changeIn int) any {
	change := func() bool { return d.IntN(changeIn) == 0 }
	switch base := base.(type) {
	case map[string]any:
		donor, _ := other.(map[string]any)
		blend := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(donor)) {
			if change() {
				blend[key] = donor[key]
			}
		}
		for _, key := range slices.Sorted(maps.Keys(base)) {
			if _, taken := blend[key]; !taken && (!change() || d.IntN(4) > 0) {
				blend[key] = d.Blend(base[key], donor[key], changeIn)
			} else if !taken && d.IntN(4) == 0 {
				blend[key] = nil
			}
		}
		return blend
	case []any:
		donor, _ := other.([]any)
		blend := []any{}
		for _, item := range base {
			if !change() || d.IntN(4) > 0 {
				blend = append(blend, d.Blend(item, OneOf(d, append(slices.Clip(donor), nil)...), changeIn))
			}
		}
		if len(donor) > 0 && change() {
			blend = slices.Insert(blend, d.IntN(len(blend)+1), OneOf(d, donor...))
		}
		if change() && d.IntN(4) == 0 {
			slices.Reverse(blend)
		}
		return blend
	}
	return base
}
