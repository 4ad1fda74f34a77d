package webhook

import (
	"cmp"
	"fmt"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/admissionregistration"
	"github.com/keelson/keelson/internal/resource"
)

// Validating returns the function that asks all validating webhooks at once. files may be nil.
func Validating(config Config, files *manifests.Dir) func(*resource.Attributes) error {
	return newDispatcher(config, files, false, admissionregistration.Widen).validate
}

func (d dispatcher) validate(a *resource.Attributes) error {
	hooks, _, err := d.candidates(a)
	if err != nil || len(hooks) == 0 {
		return err
	}
	var known match.Subjects
	var calls []func() error
	requests := map[*match.Subject]admissionv1.AdmissionRequest{}
	for _, h := range hooks {
		s, err := d.subject(h, a, &known)
		if err != nil {
			return err
		}
		step := a.Trace.Begin(resource.StepValidatingWebhook, h.Name, h.configuration)
		if s == nil {
			step.Skip()
			step.End(nil, nil)
			continue
		}
		request, encoded := requests[s]
		if !encoded {
			if request, err = encode(s); err != nil {
				return apierrors.NewInternalError(err)
			}
			requests[s] = request
		}
		auditKey := fmt.Sprintf("validating.webhook.admission.k8s.io/round_0_index_%d", len(calls))
		calls = append(calls, func() error {
			_, err := d.ask(h, a, request)
			err = d.applyFailurePolicy(h, a, step, err, auditKey)
			step.End(nil, err)
			return err
		})
	}
	return together(calls)
}

// together makes the calls at once, and returns the first one's error that has any.
func together(calls []func() error) error {
	if len(calls) == 0 {
		return nil
	}
	errs := make([]error, len(calls))
	var others sync.WaitGroup
	for i := 1; i < len(calls); i++ {
		others.Go(func() {
			defer func() { // nothing above this goroutine would catch it
				if cause := recover(); cause != nil {
					errs[i] = apierrors.NewInternalError(fmt.Errorf("ValidatingAdmissionWebhook has panicked: %v", cause))
				}
			}()
			errs[i] = calls[i]()
		})
	}
	errs[0] = calls[0]()
	others.Wait()
	return cmp.Or(errs...)
}
