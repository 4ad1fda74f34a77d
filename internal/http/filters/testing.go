package filters

import "time"

// withTestHook returns nil unless a test wants to see requests arrive.
func (c *Config) withTestHook() filter {
	if c.TestHooks.Receive == nil {
		return nil
	}
	return func(x *exchange, next handler) { c.TestHooks.Receive(&x.w, x.r, func() { next(x) }) }
}

// withWriteLatency returns nil unless writes are to be held.
func (c *Config) withWriteLatency() filter {
	if c.WriteLatency == 0 {
		return nil
	}
	return func(x *exchange, next handler) {
		if x.r.IsResourceRequest() && !x.r.IsReadOnly() && !x.r.LongRunning() {
			select {
			case <-time.After(c.WriteLatency):
			case <-x.r.Context().Done():
				x.fail(x.r.Context().Err())
				return
			}
		}
		next(x)
	}
}
