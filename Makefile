# The other modules are separate, so that importers do not inherit their dependencies.
MODULES := . test test/oldclient testcluster tools examples/operator

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
PYTHON ?= python3
DIST_FLAGS ?= -trimpath
KUBE_APISERVER ?= $(if $(KEELSON_REFERENCE_BIN),$(KEELSON_REFERENCE_BIN)/kube-apiserver)
ETCD ?= $(if $(KEELSON_REFERENCE_BIN),$(KEELSON_REFERENCE_BIN)/etcd)

APIDIFF := go run golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
MODULE := github.com/keelson/keelson
PUBLIC := keelson=$(MODULE) keelsontest=$(MODULE)/keelsontest
CONCURRENT := . ./keelsontest $(addprefix ./internal/,storage/mvcc storage/etcd storage/encryption controllers/... \
	admission/... auth/... flowcontrol host hosting http/... registry/client)

# These tests run once more, on a cluster behind a host's prefix.
THROUGH_A_HOST := ^Test(Transcripts|ExecAndAttach|PortForward|Logs|Proxies|AggregatedRequests|OpenAPIIsMerged|InformerSeesEveryObject)$$

# The tests say where they want another level than the default.
unexport KEELSON_KUBERNETES_VERSION

.PHONY: build test pytest race cover apidiff api-baseline vet lint generate dist bench profile

# With cmd/keelson/default.pgo, these would compile every library a second time.
test pytest cover vet lint: export GOFLAGS := $(shell go env GOFLAGS) -pgo=off

build:
	CGO_ENABLED=0 go build -ldflags='-X main.version=$(VERSION)' -o bin/keelson ./cmd/keelson

# The vet target makes the checks that -vet=off leaves out.
test: export KEELSON_BIN := $(CURDIR)/bin/keelson
test: build
	go test -vet=off ./...
	cd test && go test -vet=off ./...
	cd test && KEELSON_FAST_PATHS=off go test -vet=off -count=1 ./transcript
	cd test && KEELSON_TEST_HOSTED=on go test -vet=off -count=1 ./transcript ./e2e -run '$(THROUGH_A_HOST)'
	cd test && KEELSON_KUBERNETES_VERSION=latest go test -vet=off -count=1 ./e2e
	cd testcluster && go test -vet=off -count=1 ./...
	cd test/oldclient && go test -vet=off -count=1 ./...
	cd examples/operator && go test -vet=off -count=1 ./...

pytest: build
	KEELSON_BIN=$(CURDIR)/bin/keelson $(PYTHON) -B -m pytest -q -p no:cacheprovider examples/pytest

race:
	CGO_ENABLED=1 go test -vet=off -race -short $(CONCURRENT)

# Every test counts towards every package, so the profiles are merged from one folder.
cover: COVER = go test -vet=off -count=1 -cover -coverpkg=$(MODULE),$(MODULE)/keelsontest,$(MODULE)/internal/... ./... -args -test.gocoverdir=$(CURDIR)/bin/cover
cover:
	rm -rf bin/cover && mkdir -p bin/cover
	$(COVER) >/dev/null
	cd test && $(COVER) >/dev/null
	go tool covdata percent -i=bin/cover
	go tool covdata func -i=bin/cover | tail -n 1

# apidiff succeeds whatever it finds, so any output is a failure.
apidiff:
	mkdir -p bin
	for public in $(PUBLIC); do \
		gzip -dc api/$${public%=*}.export.gz > bin/$${public%=*}.export || exit 1; \
		broken=$$($(APIDIFF) -incompatible bin/$${public%=*}.export $${public#*=}) || exit 1; \
		[ -z "$$broken" ] || { echo "$${public#*=} breaks its released API:"; echo "$$broken"; exit 1; }; \
	done

api-baseline:
	rm -rf bin/released && mkdir -p bin/released api && git archive $(RELEASE) | tar -x -C bin/released
	cd bin/released && for public in $(PUBLIC); do $(APIDIFF) -w $(CURDIR)/api/$${public%=*}.export $${public#*=} || exit 1; done
	rm -rf bin/released && gzip -9nf api/*.export
	git rev-parse $(RELEASE) > api/COMMIT

vet:
	for module in $(MODULES); do (cd $$module && go vet ./...) || exit 1; done

# In a workspace, the libraries that modules share are analysed once. tools needs older ones.
LINTED_TOGETHER := $(filter-out tools,$(MODULES))
lint: export GOWORK := $(CURDIR)/bin/lint/go.work
lint:
	rm -rf bin/lint && mkdir -p bin/lint && go work init $(abspath $(LINTED_TOGETHER))
	golangci-lint run $(LINTED_TOGETHER:%=./%/...)
	cd tools && GOWORK=off golangci-lint run ./...

generate:
	cd tools && go generate ./...
	go test ./internal/apis/rbac -run GeneratedPolicy -rewrite

dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build $(DIST_FLAGS) -ldflags='-s -w -X main.version=$(VERSION)' \
			-o dist/keelson-$$os-$$arch$$(GOOS=$$os go env GOEXE) ./cmd/keelson || exit 1; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) keelson-* > SHA256SUMS

bench: build
	cd test && go run ./bench -kube-apiserver='$(abspath $(KUBE_APISERVER))' -etcd='$(abspath $(ETCD))' -doc=../docs/performance.md $(BENCH_FLAGS)

# Without -trimpath, the profile would name this machine's folders.
profile:
	CGO_ENABLED=0 go build -trimpath -pgo=off -o bin/keelson-profiled ./cmd/keelson
	cd test && go run ./bench -keelson=../bin/keelson-profiled -profile=../cmd/keelson/default.pgo
