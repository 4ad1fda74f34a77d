package serviceaccount

// Inherit has t sign and verify with origin's keys. It comes before any other use.
func (t *Tokens) Inherit(origin *Tokens) { t.keys = origin.keys }
