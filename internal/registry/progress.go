package registry

import "sync"

// inProgress counts the creates and updates that have not ended, by the period in which they began.
type inProgress struct {
	mu      sync.Mutex
	current *sync.WaitGroup
	// awaiting keeps one waiter from passing over the period that another is still waiting for.
	awaiting sync.Mutex
}

// begin returns the group to tell when the write has ended.
func (p *inProgress) begin() *sync.WaitGroup {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		p.current = &sync.WaitGroup{}
	}
	p.current.Add(1)
	return p.current
}

// AwaitWrites returns once every create and update that this server had begun has been stored or refused.
// It delays none of them. A hook or an admission plugin must not call it.
func (g *Registry) AwaitWrites() {
	p := &g.writes
	p.awaiting.Lock()
	defer p.awaiting.Unlock()
	p.mu.Lock()
	begun := p.current
	p.current = nil
	p.mu.Unlock()
	if begun != nil {
		begun.Wait()
	}
}
