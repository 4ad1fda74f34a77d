// Package tools generates what Keelson knows about each release of Kubernetes that it serves:
// the OpenAPI schemas, the apply schema and the known fields. Run:
//
//	go generate ./...
//
// The releases are those of ../internal/level/releases.txt. For each, schemagen fetches its libraries, has
// openapi-gen write Go source to definitions/, which is not committed, and compiles schemagen/dump with that.
package tools

//go:generate go run ./schemagen
