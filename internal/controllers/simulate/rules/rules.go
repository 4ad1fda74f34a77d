// Package rules has the rules by which a test says what becomes of simulated Pods.
package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Annotation holds a Pod's own rule, in YAML or JSON, or only the name of an outcome. It goes before all other rules.
const Annotation = "simulation.keelson/rule"

// The outcomes.
const (
	Run       = "Run"
	Unready   = "Unready"
	Exit      = "Exit"
	CrashLoop = "CrashLoop"
	OOMKill   = "OOMKill"
	FailPull  = "FailPull"
	Manual    = "Manual"
)

func outcomes() []string { return []string{Run, Unready, Exit, CrashLoop, OOMKill, FailPull, Manual} }

// A Rule is keelson.PodRule, which describes its fields.
type Rule struct {
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Image     string            `json:"image,omitempty"`
	Container string            `json:"container,omitempty"`

	Outcome           string `json:"outcome,omitempty"`
	ExitCode          int32  `json:"exitCode,omitempty"`
	ReadyAfterSeconds int32  `json:"readyAfterSeconds,omitempty"`
	ExitAfterSeconds  int32  `json:"exitAfterSeconds,omitempty"`
	LingerSeconds     int32  `json:"lingerSeconds,omitempty"`
	Logs              string `json:"logs,omitempty"`
}

// Clone returns a copy that shares nothing with the rules.
func Clone(all []Rule) []Rule {
	all = slices.Clone(all)
	for i := range all {
		all[i].Labels = maps.Clone(all[i].Labels)
	}
	return all
}

// Check returns what is impossible in some rules.
func Check(all []Rule) error { return check(all).ToAggregate() }

func check(all []Rule) field.ErrorList {
	return validation.Run(func(f validation.Field) {
		for i := range all {
			all[i].validate(f.Child("rules").Index(i))
		}
	})
}

// Read returns the rules in a file.
func Read(path string) ([]Rule, error) {
	var file struct {
		Rules []Rule `json:"rules"`
	}
	if err := configfile.Read(path, &file); err != nil {
		return nil, err
	}
	return file.Rules, configfile.Invalid(path, check(file.Rules))
}

func (r *Rule) validate(f validation.Field) {
	if r.Namespace != "" && !strings.Contains(r.Namespace, "*") {
		f.Child("namespace").DNSLabel(r.Namespace)
	}
	if r.Container != "" && !strings.Contains(r.Container, "*") {
		f.Child("container").DNSLabel(r.Container)
	}
	const nameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789.-*"
	if strings.Trim(r.Name, nameCharacters) != "" {
		f.Child("name").Invalid(r.Name, "no Pod can have this name, and the only wildcard is *")
	}
	f.Child("labels").Labels(r.Labels)
	f.Child("readyAfterSeconds").NonNegative(int64(r.ReadyAfterSeconds))
	f.Child("exitAfterSeconds").NonNegative(int64(r.ExitAfterSeconds))
	f.Child("lingerSeconds").NonNegative(int64(r.LingerSeconds))
	if r.Outcome != "" && !validation.OneOf(f.Child("outcome"), r.Outcome, outcomes()...) {
		return
	}
	exits := r.Outcome == Exit || r.Outcome == CrashLoop || r.Outcome == OOMKill
	switch {
	case r.ExitCode < 0 || r.ExitCode > 255:
		f.Child("exitCode").Invalid(r.ExitCode, "must be between 0 and 255")
	case r.ExitCode != 0 && r.Outcome != Exit && r.Outcome != CrashLoop:
		f.Child("exitCode").Forbidden("needs the outcome Exit or CrashLoop")
	}
	if r.ExitAfterSeconds > 0 && !exits && r.Outcome != "" {
		f.Child("exitAfterSeconds").Forbidden("a container does not exit under the outcome " + r.Outcome)
	}
	switch {
	case r.ReadyAfterSeconds <= 0:
	case r.Outcome == Unready || r.Outcome == FailPull || r.Outcome == Manual:
		f.Child("readyAfterSeconds").Forbidden("a container is not made ready under the outcome " + r.Outcome)
	case (exits || r.ExitAfterSeconds > 0) && r.ReadyAfterSeconds >= r.ExitAfterSeconds:
		f.Child("readyAfterSeconds").Invalid(r.ReadyAfterSeconds, "must be less than exitAfterSeconds")
	}
	if r.Outcome == FailPull && (r.Logs != "" || r.LingerSeconds > 0) {
		f.Child("outcome").Invalid(r.Outcome, "a container that never starts has no logs, and does not linger")
	}
}

// ForPod returns those of the rules that select a Pod, after its own. The error is about its own, which is then left out.
func ForPod(all []Rule, pod *corev1.Pod) (selected []Rule, err error) {
	if text, found := pod.Annotations[Annotation]; found {
		var own Rule
		if own, err = parse(text, pod); err == nil {
			selected = append(selected, own)
		}
	}
	for _, r := range all {
		if r.selects(pod) {
			selected = append(selected, r)
		}
	}
	return selected, err
}

func (r *Rule) selects(pod *corev1.Pod) bool {
	for key, value := range r.Labels {
		if got, found := pod.Labels[key]; !found || got != value {
			return false
		}
	}
	return matches(r.Namespace, pod.Namespace) && matches(r.Name, pod.Name)
}

func parse(text string, pod *corev1.Pod) (r Rule, _ error) {
	const place = "the annotation " + Annotation
	if !strings.ContainsAny(text, ":{") {
		r.Outcome = strings.TrimSpace(text)
	} else if err := configfile.Decode(place, []byte(text), &r); err != nil {
		return r, err
	}
	var err error = validation.Run(func(f validation.Field) { r.validate(f.Child("rule")) }).ToAggregate()
	switch {
	case err != nil:
	case r.Namespace != "" || r.Name != "" || r.Labels != nil:
		err = errors.New("it is for its own Pod, and so has no namespace, name or labels")
	case !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return r.fits(&c) }):
		err = errors.New("the Pod has no such container or image")
	default:
		return r, nil
	}
	return r, fmt.Errorf("%s: %w", place, err)
}

func (r *Rule) fits(c *corev1.Container) bool {
	return matches(r.Container, c.Name) && matches(r.Image, c.Image)
}

// ForContainer returns the first of a Pod's rules that is for a container, or else the zero rule.
// An init container has only a rule that names a container or fails a pull, so that a Pod gets as far as its own trouble.
func ForContainer(selected []Rule, c *corev1.Container, isInit bool) Rule {
	for _, r := range selected {
		if r.fits(c) && (!isInit || r.Container != "" || r.Outcome == FailPull) {
			return r
		}
	}
	return Rule{}
}

// matches lets an empty pattern match all, and a * any text, slashes included.
func matches(pattern, text string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == "" || pattern == text
	}
	text, found := strings.CutPrefix(text, first)
	pieces := strings.Split(rest, "*")
	for _, piece := range pieces[:len(pieces)-1] {
		if found {
			_, text, found = strings.Cut(text, piece)
		}
	}
	return found && strings.HasSuffix(text, pieces[len(pieces)-1])
}
