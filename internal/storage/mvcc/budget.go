package mvcc

import "sync/atomic"

// DefaultBudgetBytes is the size of the budget of a store that is given none.
const DefaultBudgetBytes = 512 << 20

// A Budget bounds the memory that stores keep alive besides their live objects. The stores of
// one process share one. It is safe for concurrent use.
//
// History may take half of it, the readers' indexes and snapshots a quarter, and what only slow watchers keep
// alive an eighth. Cached encodings and memos have the rest. A store may use what the others leave of a part,
// and at least an equal share; one that holds more than that gives it back at its next write or sweep.
type Budget struct {
	maxBytes, processLimit int64

	live, history, indexes, backlog, cache pool
}

// NewBudget returns a budget of maxBytes. If the process has a memory limit, which is otherwise 0,
// the budget is also held to a third of what the live objects leave of that.
func NewBudget(maxBytes, processLimit int64) *Budget {
	return &Budget{maxBytes: maxBytes, processLimit: processLimit}
}

// Limit returns the size of the budget now.
func (b *Budget) Limit() int64 {
	if b.processLimit == 0 {
		return b.maxBytes
	}
	// With no history at all, no watch could resume, and the relists would cost more memory than it saves.
	least := b.processLimit / 32
	return min(b.maxBytes, max(least, (b.processLimit-max(0, b.live.bytes.Load()))/3))
}

// Used returns how much of the budget is in use.
func (b *Budget) Used() int64 { return b.usedBesidesCache() + b.cache.bytes.Load() }

// HistoryLimit returns the part of the budget that history may take now.
func (b *Budget) HistoryLimit() int64 { return b.Limit() / 2 }

func (b *Budget) usedBesidesCache() int64 {
	return b.history.bytes.Load() + b.indexes.bytes.Load() + b.backlog.bytes.Load()
}

func (b *Budget) indexPart() int64   { return b.Limit() / 4 }
func (b *Budget) backlogPart() int64 { return b.Limit() / 8 }
func (b *Budget) cachePart() int64   { return max(0, b.Limit()-b.usedBesidesCache()) }

// A pool counts one use of memory in all stores.
type pool struct {
	bytes atomic.Int64
	// holders counts the accounts that are not empty.
	holders atomic.Int64
}

// An account counts one store's part of a pool.
type account struct {
	pool  *pool
	bytes atomic.Int64
}

func (a *account) add(bytes int64) {
	now := a.bytes.Add(bytes)
	a.moved(now-bytes, now)
}

func (a *account) set(bytes int64) { a.moved(a.bytes.Swap(bytes), bytes) }

func (a *account) moved(from, to int64) {
	a.pool.bytes.Add(to - from)
	switch {
	case from == 0 && to != 0:
		a.pool.holders.Add(1)
	case from != 0 && to == 0:
		a.pool.holders.Add(-1)
	}
}

// allowance returns how much the account may hold, if the whole pool may hold part.
func (a *account) allowance(part int64) int64 {
	others := a.pool.bytes.Load() - a.bytes.Load()
	return max(part-others, part/max(1, a.pool.holders.Load()))
}
