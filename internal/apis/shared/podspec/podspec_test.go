package podspec

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
)

// parseTemplate returns a small valid template, with the given YAML decoded over it.
func parseTemplate(t *testing.T, text string) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyAlways, DNSPolicy: corev1.DNSDefault,
		Containers: []corev1.Container{{Name: "a", Image: "i", ImagePullPolicy: corev1.PullNever, TerminationMessagePolicy: corev1.TerminationMessageReadFile}},
	}}
	if err := yaml.UnmarshalStrict([]byte(text), template); err != nil {
		t.Fatal(err)
	}
	return template
}

func invalidFields(rules Rules, template, old *corev1.PodTemplateSpec) (fields []string) {
	for _, err := range validation.RunAt(rules.Level, func(f validation.Field) { rules.Template(f, template, old) }) {
		fields = append(fields, err.Field)
	}
	return fields
}

// No request can store these templates today, but an older server on the same etcd may have.
func TestAnUpdateMayKeepBreakingALateRule(t *testing.T) {
	const (
		badValue = `matchExpressions: [{key: a, operator: In, values: ["b c"]}]`
		spread   = `maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule`
	)
	for name, text := range map[string]string{
		"a deletion cost is a number": `metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: a}}`,
		"huge pages come whole":       `spec: {overhead: {cpu: 1, hugepages-2Mi: 3Mi}}`,
		"pod affinity has label values": `spec: {affinity: {podAffinity: {` + requiredTerms +
			`: [{topologyKey: a, labelSelector: {` + badValue + `}}]}}}`,
		"node affinity has label values": `spec: {affinity: {nodeAffinity: {` + requiredTerms + `: {nodeSelectorTerms: [{` + badValue + `}]}}}}`,
		"a spread's selector is valid":   `spec: {topologySpreadConstraints: [{` + spread + `, labelSelector: {` + badValue + `}}]}`,
		"a spread's key is not selected twice": `spec: {topologySpreadConstraints: [{` + spread +
			`, matchLabelKeys: [a], labelSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: Exists}]}}]}`,
		"the host's network excludes its sysctls": `spec: {hostNetwork: true, securityContext: {sysctls: [{name: net.a, value: a}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			broken := parseTemplate(t, text)
			if got := invalidFields(Rules{}, broken, parseTemplate(t, "{}")); len(got) != 1 {
				t.Errorf("an update that first breaks the rule: got errors at %v, want one", got)
			}
			if got := invalidFields(Rules{}, broken, broken); len(got) != 0 {
				t.Errorf("an update that goes on breaking it: got errors at %v, want none", got)
			}
		})
	}
}

func TestPrivilegeNeedsTheServersConsent(t *testing.T) {
	for field, text := range map[string]string{
		"spec.containers[0].securityContext.privileged": `spec: {containers: [{securityContext: {privileged: true}}]}`,
		"spec": `spec: {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}`,
	} {
		template := parseTemplate(t, text)
		if got := invalidFields(Rules{}, template, nil); !slices.Equal(got, []string{field}) {
			t.Errorf("without consent: got errors at %v, want one at %s", got, field)
		}
		if got := invalidFields(Rules{AllowPrivileged: true}, template, nil); len(got) != 0 {
			t.Errorf("with consent: got errors at %v, want none", got)
		}
	}
}

func TestFrom137AnUpdateMayKeepAddingSysAdminWithoutEscalation(t *testing.T) {
	broken := parseTemplate(t, `spec: {}`)
	broken.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(bool), Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"CAP_SYS_ADMIN"}},
	}
	before, since := Rules{Level: level.At(36)}, Rules{Level: level.At(37)}
	if len(invalidFields(before, broken, broken)) == 0 {
		t.Error("1.36 allows the update")
	}
	if len(invalidFields(since, broken, nil)) == 0 {
		t.Error("1.37 allows a create")
	}
	if fields := invalidFields(since, broken, broken); len(fields) > 0 {
		t.Errorf("1.37 refuses the update at %v", fields)
	}
}
