# The other modules are separate, so that importers do not inherit their dependencies.
MODULES := . test tools examples/operator

.PHONY: build test vet lint generate

build:
	CGO_ENABLED=0 go build -o bin/keelson ./cmd/keelson

test:
	go test ./...
	cd test && go test ./...
	cd examples/operator && go test ./...

vet:
	for module in $(MODULES); do (cd $$module && go vet ./...) || exit 1; done

lint:
	for module in $(MODULES); do (cd $$module && golangci-lint run ./...) || exit 1; done

generate:
	cd tools && go generate ./...
