package why

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/resource"
)

// encodeStringData moves a Secret's stringData to its data, as the server does, so that the values do not pass for defaults.
func encodeStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	if len(plain) == 0 {
		return
	}
	data, _ := secret["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}
	secret["data"] = data
	delete(secret, "stringData")
}

const masked = "(masked)"

// maskSecret hides a Secret's values and annotations in the changes, and its values in the messages, which may quote them.
func maskSecret(report *Trace, recorded *resource.Trace, sent []byte) {
	versions := [][]byte{sent}
	for i, step := range recorded.Steps {
		versions = append(versions, step.After)
		if i == 0 {
			versions = append(versions, step.Before)
		}
	}
	var values []string
	for _, version := range versions {
		secret := parse(version)
		for _, field := range []string{"data", "stringData"} {
			for _, value := range childrenOf(secret[field]) {
				text := fmt.Sprint(value)
				decoded, _ := base64.StdEncoding.DecodeString(text) // as far as it is base64
				values = append(values, text, string(decoded))
			}
		}
	}
	// A shorter value would match ordinary words. The longest goes first, since it may hold another.
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < 4 })
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, value := range slices.Compact(values) {
		pairs = append(pairs, value, masked)
	}
	scrubber := strings.NewReplacer(pairs...)
	report.Message = scrubber.Replace(report.Message)
	for i, warning := range report.Warnings {
		report.Warnings[i] = scrubber.Replace(warning)
	}
	maskSteps(report.Steps, scrubber)
}

func maskSteps(steps []Step, scrubber *strings.Replacer) {
	for _, step := range steps {
		for i, message := range step.Messages {
			step.Messages[i] = scrubber.Replace(message)
		}
		for i, c := range step.Changes {
			isPlain := c.Path == "type" || c.Path == "immutable" || strings.HasPrefix(c.Path, "metadata.") && !strings.HasPrefix(c.Path, "metadata.annotations")
			for _, value := range []*string{&step.Changes[i].From, &step.Changes[i].To} {
				if isPlain || *value == "" {
					*value = scrubber.Replace(*value)
				} else {
					*value = masked
				}
			}
		}
		maskSteps(step.Parts, scrubber)
	}
}
