package resource

import (
	"bytes"
	"encoding/json"
	"sync"
	"time"
)

// A StepKind says what takes a step of a write.
type StepKind string

// The kinds of step. A webhook or a policy is a part of the plugin before it.
const (
	StepDefaults          StepKind = "defaults"
	StepRules             StepKind = "rules"
	StepMutatingPlugin    StepKind = "mutating plugin"
	StepMutatingPolicy    StepKind = "mutating policy"
	StepMutatingWebhook   StepKind = "mutating webhook"
	StepValidatingPlugin  StepKind = "validating plugin"
	StepValidatingPolicy  StepKind = "validating policy"
	StepValidatingWebhook StepKind = "validating webhook"
)

// A Trace records the steps of one dry run. Any other request has a nil Trace, whose steps
// are nil too and do nothing. Steps begin on the request's goroutine, and may end on any.
type Trace struct {
	Steps []*Step

	mu sync.Mutex
	// object is the JSON that the last step left.
	object []byte
	// overhead is the time spent on encoding it, which no step is charged with.
	overhead time.Duration
}

// A Step is one thing that may change or refuse a write.
type Step struct {
	Kind StepKind
	// Source is a webhook's configuration, or a policy's binding.
	Name, Source string
	Took         time.Duration
	// Before and After are the object's JSON. After is nil unless the step changed it.
	Before, After []byte
	// Refusals are the step's reasons against the write. Excused is a failure that its failure policy ignores.
	Refusals, Remarks []string
	Excused           string
	// Skipped says that its selectors or conditions do not match the write.
	Skipped bool

	trace *Trace
	// began is zero once the step has ended.
	began    time.Time
	overhead time.Duration
}

// Begin starts a step.
func (t *Trace) Begin(kind StepKind, name, source string) *Step {
	if t == nil {
		return nil
	}
	s := &Step{Kind: kind, Name: name, Source: source, Before: t.object, trace: t, overhead: t.overhead, began: time.Now()}
	t.Steps = append(t.Steps, s)
	return s
}

// From sets the object that the next step starts from. It may be nil.
func (t *Trace) From(obj Object) {
	if t != nil && obj != nil {
		t.object, _ = json.Marshal(obj) // if it fails, all of the object shows as added
	}
}

// Finish charges the write's error, which may be nil, to the steps that it cut short.
func (t *Trace) Finish(err error) {
	for _, s := range t.Steps {
		if !s.began.IsZero() {
			s.End(nil, err)
		}
	}
}

// End ends a step. obj is what it leaves, or nil if it can change nothing. err is its refusal.
func (s *Step) End(obj Object, err error) {
	if s != nil {
		s.end(obj, err)
	}
}

func (s *Step) end(obj Object, err error) {
	t, ended := s.trace, time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.Took, s.began = ended.Sub(s.began)-(t.overhead-s.overhead), time.Time{}
	if err != nil {
		s.Refuse(err.Error())
	}
	if obj == nil {
		return
	}
	t.From(obj)
	if !bytes.Equal(t.object, s.Before) {
		s.After = t.object
	}
	t.overhead += time.Since(ended)
}

// Refuse notes a reason against the write.
func (s *Step) Refuse(message string) {
	if s != nil {
		s.Refusals = append(s.Refusals, message)
	}
}

// Excuse notes a failure that is ignored.
func (s *Step) Excuse(message string) {
	if s != nil {
		s.Excused = message
	}
}

// Remark notes what the step does short of refusing, such as to warn.
func (s *Step) Remark(action, message string) {
	if s != nil {
		s.Remarks = append(s.Remarks, action+": "+message)
	}
}

// Skip notes that the step does not apply to the write.
func (s *Step) Skip() {
	if s != nil {
		s.Skipped = true
	}
}
