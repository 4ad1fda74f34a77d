package mvcc

// A memo is a value derived from an entry, such as its decoded object.
type memo struct {
	value any
	next  *memo
}

// Memo returns the V that was derived from an entry before, or else derives and keeps it.
// There is one for each type V; all callers share it and none may change it.
// Memos are not counted against any limit, so they are for small collections that are read often.
func Memo[V any](e *Entry, derive func() (V, error)) (V, error) {
	for m := e.memos.Load(); m != nil; m = m.next {
		if value, found := m.value.(V); found {
			return value, nil
		}
	}
	value, err := derive()
	if err == nil {
		head := e.memos.Load()
		e.memos.CompareAndSwap(head, &memo{value, head})
	}
	return value, err
}
