package batch

import (
	"fmt"
	"strconv"
	"strings"
)

// indexes are completion indexes, as intervals in increasing order.
type indexes []interval

type interval struct{ first, last int32 }

// parseIndexes reads a list such as "1,3-5". Every index must be below completions.
func parseIndexes(text string, completions int32) (indexes, error) {
	if text == "" {
		return nil, nil
	}
	var parsed indexes
	for part := range strings.SplitSeq(text, ",") {
		next, err := parseInterval(part, completions)
		if err != nil {
			return nil, err
		}
		if n := len(parsed); n > 0 && parsed[n-1].last >= next.first {
			return nil, outOfOrder(parsed[n-1].last, next.first)
		}
		parsed = append(parsed, next)
	}
	return parsed, nil
}

func parseInterval(text string, completions int32) (interval, error) {
	parts := strings.Split(text, "-")
	if len(parts) > 2 {
		return interval{}, fmt.Errorf("the fragment %q violates the requirement that an index interval can have at most two parts separated by '-'", text)
	}
	var ends [2]int32
	for i, part := range parts {
		index, err := strconv.Atoi(part)
		if err != nil {
			return interval{}, fmt.Errorf("cannot convert string to integer for index: %q", part)
		}
		if index >= int(completions) {
			return interval{}, fmt.Errorf("too large index: %q", part)
		}
		ends[i] = int32(index)
	}
	if len(parts) == 2 && ends[0] >= ends[1] {
		return interval{}, outOfOrder(ends[0], ends[1])
	}
	return interval{ends[0], ends[len(parts)-1]}, nil
}

func outOfOrder(previous, current int32) error {
	return fmt.Errorf("non-increasing order, previous: %d, current: %d", previous, current)
}

func (x indexes) count() (count int32) {
	for _, each := range x {
		count += each.last - each.first + 1
	}
	return count
}

// firstCommon returns the lowest index that both lists have.
func (x indexes) firstCommon(y indexes) (index int32, found bool) {
	for len(x) > 0 && len(y) > 0 {
		switch {
		case x[0].last < y[0].first:
			x = x[1:]
		case y[0].last < x[0].first:
			y = y[1:]
		default:
			return max(x[0].first, y[0].first), true
		}
	}
	return 0, false
}
