package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/resource/validation"
)

func (v *validator) probesAndHooks(f validation.Field, c *corev1.Container) {
	if hooks := c.Lifecycle; hooks != nil {
		v.hook(f.Child("lifecycle", "postStart"), hooks.PostStart)
		v.hook(f.Child("lifecycle", "preStop"), hooks.PreStop)
	}
	if c.LivenessProbe != nil {
		fatalProbe(f.Child("livenessProbe"), c.LivenessProbe)
	}
	if p := c.ReadinessProbe; p != nil {
		probe(f.Child("readinessProbe"), p)
		if p.TerminationGracePeriodSeconds != nil {
			f.Child("readinessProbe", "terminationGracePeriodSeconds").
				Invalid(p.TerminationGracePeriodSeconds, "must not be set for readinessProbes")
		}
	}
	if c.StartupProbe != nil {
		fatalProbe(f.Child("startupProbe"), c.StartupProbe)
	}
}

// fatalProbe validates a probe whose failure restarts the container.
func fatalProbe(f validation.Field, p *corev1.Probe) {
	probe(f, p)
	if p.SuccessThreshold != 1 {
		f.Child("successThreshold").Invalid(p.SuccessThreshold, "must be 1")
	}
}

func probe(f validation.Field, p *corev1.Probe) {
	h := handler{Field: f}
	h.common(p.Exec, p.HTTPGet, p.TCPSocket)
	if p.GRPC != nil && h.first("grpc") {
		f.Child("grpc", "port").Port(p.GRPC.Port)
	}
	h.finish()
	nonNegative(f, "initialDelaySeconds", p.InitialDelaySeconds)
	nonNegative(f, "timeoutSeconds", p.TimeoutSeconds)
	nonNegative(f, "periodSeconds", p.PeriodSeconds)
	nonNegative(f, "successThreshold", p.SuccessThreshold)
	nonNegative(f, "failureThreshold", p.FailureThreshold)
	if seconds := p.TerminationGracePeriodSeconds; seconds != nil && *seconds <= 0 {
		f.Child("terminationGracePeriodSeconds").Invalid(*seconds, "must be greater than 0")
	}
}

func (v *validator) hook(f validation.Field, hook *corev1.LifecycleHandler) {
	if hook == nil {
		return
	}
	h := handler{Field: f}
	h.common(hook.Exec, hook.HTTPGet, hook.TCPSocket)
	if hook.Sleep != nil && h.first("sleep") {
		if grace := v.spec.TerminationGracePeriodSeconds; grace != nil && (hook.Sleep.Seconds < 0 || hook.Sleep.Seconds > *grace) {
			f.Child("sleep").Invalid(hook.Sleep.Seconds,
				fmt.Sprintf("must be non-negative and less than terminationGracePeriodSeconds (%d)", *grace))
		}
	}
	h.finish()
}

// A handler is a probe or hook, which must have exactly one action.
type handler struct {
	validation.Field
	chosen bool
}

// first refuses the action unless it is the first.
func (h *handler) first(action string) bool {
	if h.chosen {
		h.Child(action).Forbidden("may not specify more than 1 handler type")
		return false
	}
	h.chosen = true
	return true
}

func (h *handler) finish() {
	if !h.chosen {
		h.Required("must specify a handler type")
	}
}

// common validates the actions that probes and hooks share.
func (h *handler) common(exec *corev1.ExecAction, get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
	if exec != nil && h.first("exec") && len(exec.Command) == 0 {
		h.Child("exec", "command").Required("")
	}
	if get != nil && h.first("httpGet") {
		f := h.Child("httpGet")
		portOrName(f.Child("port"), get.Port)
		choice(f, "scheme", get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
		for _, header := range get.HTTPHeaders {
			f.Child("httpHeaders").Format(header.Name, utilvalidation.IsHTTPHeaderName)
		}
	}
	if socket != nil && h.first("tcpSocket") {
		portOrName(h.Child("tcpSocket", "port"), socket.Port)
	}
}

func portOrName(f validation.Field, port intstr.IntOrString) {
	if port.Type == intstr.Int {
		f.Port(port.IntVal)
	} else {
		f.PortName(port.StrVal)
	}
}
