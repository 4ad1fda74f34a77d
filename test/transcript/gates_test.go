package transcript

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

// unrecordedGates are the honoured gates that no transcript names. The list may only shrink.
const unrecordedGates = `
	APIResponseCompression APIServerIdentity AllowParsingUserUIDFromCertAuth AnonymousAuthConfigurableEndpoints
	CSIMigrationPortworx ComponentSLIs CronJobsScheduledAnnotation DRAResourceClaimDeviceStatus
	DisableAllocatorDualWrite HonorPVReclaimPolicy KubeletServiceAccountTokenForCredentialProviders
	LogarithmicScaleDown OpenAPIEnums OrderedNamespaceDeletion PodIndexLabel PortForwardWebsockets
	PreventStaticPodAPIReferences RemoteRequestHeaderUID RetryGenerateName SeparateTaintEvictionController
	ServiceAccountTokenNodeBindingValidation ServiceAccountTokenPodNodeInfo SizeMemoryBackedVolumes
	StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks StructuredAuthenticationConfiguration
	StructuredAuthenticationConfigurationEgressSelector StructuredAuthorizationConfiguration
	TranslateStreamCloseWebsocketRequests UnauthenticatedHTTP2DOSMitigation AllAlpha AllowDNSOnlyNodeCSR
	AllowInsecureKubeletCertificateSigningRequests AllowOverwriteTerminationGracePeriodSeconds
	AllowUnsafeMalformedObjectDeletion ComponentFlagz ComponentStatusz InPlacePodVerticalScalingAllocatedStatus
	InTreePluginPortworxUnregister KMSv1 NominatedNodeNameForExpectation PodLogsQuerySplitStreams
	PodTopologyLabelsAdmission UnknownVersionInteroperabilityProxy`

// TestGatesAreRecorded requires, of each gate that must keep its default, a step with a recorded
// answer under the comment "# gate: NAME".
func TestGatesAreRecorded(t *testing.T) {
	source, err := os.ReadFile("../../internal/level/gates.go")
	harness.Must(t, err)
	lists := regexp.MustCompile("const gatesO(?:n|ff) = `([^`]+)`").FindAllStringSubmatch(string(source), -1)
	if len(lists) != 2 {
		t.Fatalf("found %d lists of gates, want gatesOn and gatesOff", len(lists))
	}
	honoured := strings.Fields(lists[0][1] + " " + lists[1][1])
	recorded, unrecorded := recordedGates(t), strings.Fields(unrecordedGates)
	for _, gate := range honoured {
		if slices.Contains(recorded, gate) == slices.Contains(unrecorded, gate) {
			t.Errorf("%s must be either named by a transcript or in unrecordedGates", gate)
		}
	}
	for _, gate := range slices.Concat(recorded, unrecorded) {
		if !slices.Contains(honoured, gate) {
			t.Errorf("%s is in neither gatesOn nor gatesOff", gate)
		}
	}
}

func recordedGates(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*/*.txt")
	harness.Must(t, err)
	var gates []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		script, err := parse(string(text))
		harness.Must(t, err)
		for _, step := range script.steps {
			for line := range strings.Lines(step.source) {
				names, found := strings.CutPrefix(line, "# gate: ")
				if found && step.answer != "" {
					gates = append(gates, strings.Fields(names)...)
				}
			}
		}
	}
	return gates
}
