package testmode

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SeedVariable names the environment variable that seeds the random faults which have no seed of their own.
const SeedVariable = "KEELSON_SEED"

// A Fault delays or fails the requests that it matches. keelsontest.Fault describes the fields.
type Fault struct {
	Match        Match           `json:"match"`
	Delay        metav1.Duration `json:"delay,omitzero"`
	Code         int             `json:"code,omitempty"`
	Times        int             `json:"times,omitempty"`
	RetryAfter   metav1.Duration `json:"retryAfter,omitzero"`
	LoseResponse bool            `json:"loseResponse,omitempty"`
	Lag          metav1.Duration `json:"lag,omitzero"`
	Probability  float64         `json:"probability,omitempty"`
	Seed         int64           `json:"seed,omitempty"`
}

// An Injected is a fault that is or was in force. A random one has its seed.
type Injected struct {
	Fault
	ID     int  `json:"id"`
	Hits   int  `json:"hits"`
	Lifted bool `json:"lifted"`
	// Problem, in a fault that never fired, says why it could not.
	Problem string `json:"problem,omitempty"`
}

func (f Fault) String() string {
	text, _ := json.Marshal(f) // it is plain data
	return string(text)
}

func (f Fault) hasEffect() bool { return f.Code != 0 || f.Delay.Duration != 0 || f.LoseResponse }

func (f Fault) validate() error {
	lags := f.Lag.Duration != 0
	switch {
	case f.Delay.Duration < 0 || f.Times < 0:
		return errors.New("Fault.Delay and Fault.Times must not be negative")
	case f.Lag.Duration < 0 || f.RetryAfter.Duration < 0:
		return errors.New("Fault.Lag and Fault.RetryAfter must not be negative")
	case !(f.Probability >= 0 && f.Probability <= 1):
		return fmt.Errorf("Fault.Probability is %v: it must be from 0 to 1", f.Probability)
	case f.Seed != 0 && f.Probability == 0:
		return errors.New("Fault.Seed is for a random fault: set Probability")
	case f.RetryAfter.Duration != 0 && f.Code == 0:
		return errors.New("Fault.RetryAfter goes with a Code, such as 429")
	case !f.hasEffect() && !lags && f.Probability == 0:
		return errors.New("the Fault would do nothing: set Code, Delay, LoseResponse, Lag or Probability")
	case f.Code != 0 && (f.Code < 400 || f.Code > 599):
		return fmt.Errorf("Fault.Code is %d: it must be from 400 to 599", f.Code)
	case lags && f.hasEffect():
		return errors.New("Fault.Lag is for a watch's events, and Code, Delay and LoseResponse are for requests: inject two faults")
	case lags && !f.Match.takes("watch"):
		return errors.New(`Fault.Lag is for watches, and Match.Verbs lacks "watch"`)
	case f.LoseResponse && slices.Equal(f.Match.Verbs, []string{"watch"}):
		return errors.New("Fault.LoseResponse is not for watches: use Lag, or drop them")
	}
	return nil
}

type faults struct {
	mu  sync.Mutex
	all []*activeFault
}

type activeFault struct {
	Injected
	lifted chan struct{}
	// draws counts the random draws for each kind of request.
	draws map[string]uint64
}

// Inject puts a fault in force. Its resource may be one whose definition is yet to be installed.
func (c *Controls) Inject(fault Fault) (Injected, error) {
	if err := fault.validate(); err != nil {
		return Injected{}, err
	}
	if err := c.check(fault.Match); err != nil && !errors.Is(err, errNotServed) {
		return Injected{}, fmt.Errorf("Fault.%w", err)
	}
	if fault.Probability > 0 && fault.Seed == 0 {
		fault.Seed = 1 + rand.Int64N(1<<31)
		if text := os.Getenv(SeedVariable); text != "" {
			var err error
			if fault.Seed, err = strconv.ParseInt(text, 10, 64); err != nil {
				return Injected{}, fmt.Errorf("%s is %q: it must be a whole number", SeedVariable, text)
			}
		}
	}
	fault.Match.Verbs = slices.Clone(fault.Match.Verbs)
	f := &c.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	added := Injected{Fault: fault, ID: len(f.all) + 1}
	f.all = append(f.all, &activeFault{Injected: added, lifted: make(chan struct{}), draws: map[string]uint64{}})
	return added, nil
}

// Lift ends the fault with an ID, or all for 0, and lets go what it holds.
func (c *Controls) Lift(id int) {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	for _, fault := range c.faults.all {
		if (id == 0 || id == fault.ID) && !fault.Lifted {
			fault.Lifted = true
			close(fault.lifted)
		}
	}
}

// Fault returns one that has been injected, lifted or not. Their IDs count from 1.
func (c *Controls) Fault(id int) (fault Injected, found bool) {
	c.faults.mu.Lock()
	found = id >= 1 && id <= len(c.faults.all)
	if found {
		fault = c.faults.all[id-1].Injected
	}
	c.faults.mu.Unlock()
	if !found || fault.Hits > 0 {
		return fault, found
	}
	if err := c.check(fault.Match); err != nil {
		fault.Problem = "Fault." + err.Error()
	}
	return fault, true
}

// claim returns what the earliest fault that a request meets does to it.
func (f *faults) claim(r Request) (strike, bool) {
	return f.first(r, func(fault Fault) bool { return fault.Lag.Duration == 0 && (!fault.LoseResponse || r.Verb != "watch") })
}

// claimLag is claim for the next events of a watch.
func (f *faults) claimLag(watch Request) (strike, bool) {
	return f.first(watch, func(fault Fault) bool { return fault.Lag.Duration > 0 })
}

func (f *faults) first(r Request, applies func(Fault) bool) (strike, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range f.all {
		if fault.Lifted || !applies(fault.Fault) || !fault.Match.selects(r) || fault.Times > 0 && fault.Hits == fault.Times {
			continue
		}
		if effect, drawn := fault.draw(r); drawn {
			fault.Hits++
			return strike{effect, fault.lifted}, true
		}
	}
	return strike{}, false
}

// draw decides whether a random fault strikes, and how. Each verb on each object has a sequence of its own,
// so a seed repeats a run's faults although concurrent requests come in another order.
func (f *activeFault) draw(r Request) (Fault, bool) {
	if f.Probability == 0 {
		return f.Fault, true
	}
	key, hash := r.String(), fnv.New64a()
	f.draws[key]++
	_, _ = fmt.Fprint(hash, key, " ", f.draws[key]) // a hash takes anything
	random := rand.New(rand.NewPCG(uint64(f.Seed), hash.Sum64()))
	if random.Float64() >= f.Probability {
		return Fault{}, false
	}
	if f.hasEffect() || f.Lag.Duration > 0 {
		return f.Fault, true
	}
	mishaps := []Fault{
		{Code: http.StatusInternalServerError}, {Code: http.StatusServiceUnavailable}, {Code: http.StatusTooManyRequests},
		{Delay: metav1.Duration{Duration: time.Duration(1+random.IntN(100)) * time.Millisecond}},
	}
	if slices.Contains(Writes(), r.Verb) {
		mishaps = append(mishaps, Fault{LoseResponse: true}, Fault{LoseResponse: true, Code: http.StatusGatewayTimeout})
	}
	if r.Verb == "update" {
		mishaps = append(mishaps, Fault{Code: http.StatusConflict})
	}
	return mishaps[random.IntN(len(mishaps))], true
}

// hold returns how long the fault keeps a request, or a watch's events, waiting.
func (f Fault) hold() time.Duration { return cmp.Or(f.Delay.Duration, f.Lag.Duration) }
