package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/google/pprof/profile"
)

// writeProfile saves one CPU profile of all the loads of the parts pods and writes.
func (b *bench) writeProfile(ctx context.Context, path string) error {
	var profiles []*profile.Profile
	// A load gives some 200 samples, which miss many of the calls that a request makes.
	for range b.count(4) {
		for _, workload := range []func(*server) []figure{measurePods, measureWrites} {
			err := b.with(ctx, embedded, func(s *server) {
				s.profiles = &profiles
				workload(s)
			})
			if err != nil {
				return err
			}
		}
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return err
	}
	for _, mapping := range merged.Mapping {
		mapping.File = "" // the compiler needs only the functions' names and lines
	}
	var encoded bytes.Buffer
	if err := merged.Write(&encoded); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o644)
}

// sampleCPU starts a profile that lasts as long as a load does, and returns the function that waits for it.
func (s *server) sampleCPU() (wait func()) {
	var sampler sync.WaitGroup
	sampler.Go(func() {
		seconds := max(1, int(s.span(loadSpan).Seconds()))
		data, err := s.admin.fetch(s.ctx, call{path: fmt.Sprint("/debug/pprof/profile?seconds=", seconds)})
		if err != nil {
			s.fail(err)
			return
		}
		sampled, err := profile.ParseData(data)
		s.check(err)
		*s.profiles = append(*s.profiles, sampled)
	})
	return sampler.Wait
}
