package fieldmanager

// CacheBytes is how much a Cache may hold.
const CacheBytes = cacheBytes

// Forgetful returns a copy of a tracker that has an empty cache.
func (t *Tracker) Forgetful() *Tracker {
	other := *t
	other.cache = &Cache{}
	return &other
}

// Remembered returns how many sets of fields the tracker's cache has, and their bytes.
func (t *Tracker) Remembered() (sets, bytes int) {
	for _, fields := range t.cache.owned {
		bytes += len(fields.GetRawBytes())
	}
	return len(t.cache.owned), bytes
}
