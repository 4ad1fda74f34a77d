// Package users holds what the API groups that describe users have in common.
package users

// ConvertExtra converts a user's extra values, for which each API group has a type of its own.
func ConvertExtra[To, From ~[]string](extra map[string]From) map[string]To {
	if extra == nil {
		return nil
	}
	converted := make(map[string]To, len(extra))
	for key, values := range extra {
		converted[key] = To(values)
	}
	return converted
}
