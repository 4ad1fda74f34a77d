package jobs

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// indexes are completion indexes, as intervals in increasing order.
type indexes []interval

type interval struct{ first, last int }

// parseIndexes reads a list such as "1,3-5", which validation has checked. It drops what is not below completions, which can shrink.
func parseIndexes(text string, completions int) (parsed indexes) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(cmp.Or(to, from))
		if errFirst == nil && errLast == nil && first < completions {
			parsed = append(parsed, interval{first, min(last, completions-1)})
		}
	}
	return parsed
}

// String writes a run of three or more as a range.
func (x indexes) String() string {
	parts := make([]string, len(x))
	for i, each := range x {
		parts[i] = strconv.Itoa(each.first)
		if each.last == each.first+1 {
			parts[i] += "," + strconv.Itoa(each.last)
		} else if each.last > each.first {
			parts[i] += "-" + strconv.Itoa(each.last)
		}
	}
	return strings.Join(parts, ",")
}

func (x indexes) count() (count int) {
	for _, each := range x {
		count += each.last - each.first + 1
	}
	return count
}

// search returns the position of the first interval that does not end before an index.
func (x indexes) search(i int) int {
	at, _ := slices.BinarySearchFunc(x, i, func(each interval, i int) int { return cmp.Compare(each.last, i) })
	return at
}

func (x indexes) has(i int) bool {
	at := x.search(i)
	return at < len(x) && x[at].first <= i
}

// with adds an index, in place.
func (x indexes) with(i int) indexes {
	from, joined := x.search(i-1), interval{i, i}
	to := from
	for ; to < len(x) && x[to].first <= joined.last+1; to++ {
		joined = interval{min(joined.first, x[to].first), max(joined.last, x[to].last)}
	}
	return slices.Replace(x, from, to, joined)
}

// common counts the indexes that both lists have.
func (x indexes) common(y indexes) (count int) {
	for _, a := range x {
		for at := y.search(a.first); at < len(y) && y[at].first <= a.last; at++ {
			count += min(a.last, y[at].last) - max(a.first, y[at].first) + 1
		}
	}
	return count
}

// gaps yields the indexes below completions that the list lacks.
func (x indexes) gaps(completions int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, rest := 0, x; i < completions; i++ {
			if len(rest) > 0 && rest[0].first <= i {
				i, rest = rest[0].last, rest[1:]
			} else if !yield(i) {
				return
			}
		}
	}
}
