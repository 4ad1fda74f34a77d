package timeline

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"strings"
)

var (
	//go:embed page.html
	frame string
	//go:embed page.css
	style string
	//go:embed model.js
	modelScript string
	//go:embed chart.js
	chartScript string
	//go:embed controls.js
	controlsScript string
)

// Page returns the HTML. Objects' text is in it only as JSON in which <, > and & are escaped, and the
// script shows it only as text. The page's policy also lets it run no other script, and load nothing.
func (t *Timeline) Page() ([]byte, error) {
	data, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	script := `"use strict";` + "\n" + modelScript + chartScript + controlsScript
	policy := "default-src 'none'; base-uri 'none'; script-src " + digest(script) + "; style-src " + digest(style)
	parts := strings.NewReplacer("{{policy}}", policy, "{{style}}", style, "{{data}}", string(data), "{{script}}", script)
	return []byte(parts.Replace(frame)), nil
}

func digest(source string) string {
	// A browser first changes line ends, such as those of a checkout on Windows.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(source, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
