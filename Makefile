# Go 1.27 deflates twice as fast as 1.26, so binaries are built with it; go fetches it when needed.
# Tests use the installed Go. To build with that too: make build GOTOOLCHAIN=local
TOOLCHAIN ?= $(if $(filter command line,$(origin GOTOOLCHAIN)),$(GOTOOLCHAIN),go1.27.3)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
GOLANGCI_LINT ?= golangci-lint

TARGETS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
EXE := $(shell go env GOEXE)
BUILD := CGO_ENABLED=0 GOTOOLCHAIN=$(TOOLCHAIN) go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

# go test's cache does not see a variable that TestMain reads. It does see this -skip, which matches no test.
test-with = SPRAWL_TEST_STORE=$(1) go test -timeout 20m -skip 'store=$(1)'

.PHONY: build test lint browser cross demo bench torture hosts foreign clean

build:
	$(BUILD) -o bin/sprawlctl$(EXE) ./cmd/sprawlctl

# Everything runs with the product's defaults, and then what has a store runs with the other kind,
# on fewer seeds and faults: repo.Open defaults to git, and the rest to the home.
test:
	$(call test-with,) ./...
	$(call test-with,git) -short ./bundle ./cmd/... ./internal/torture/... ./timeline
	$(call test-with,home) -short ./bundle ./internal/engine/... ./repo ./restore/...

lint: $(if $(wildcard web),web/node_modules)
	$(GOLANGCI_LINT) run ./...
	@set -e; for target in linux/arm64 darwin/arm64 windows/amd64; do \
		echo "go vet for $$target"; \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go vet -tags torture,hosts ./...; \
	done
	$(if $(wildcard web),cd web && npm exec --no -- tsc)

# The timeline page in headless Chromium.
browser: build web/node_modules
	cd web && npm test

web/node_modules: web/package.json web/package-lock.json
	cd web && npm ci
	@touch $@

cross:
	rm -rf dist
	@set -e; for target in $(TARGETS); do \
		export GOOS=$${target%/*} GOARCH=$${target#*/}; \
		out=dist/sprawlctl-$$GOOS-$$GOARCH$$(go env GOEXE); \
		echo "$$out"; \
		$(BUILD) -o $$out ./cmd/sprawlctl; \
	done
	cd dist && if command -v sha256sum >/dev/null; then sha256sum sprawlctl-*; else shasum -a 256 sprawlctl-*; fi >SHA256SUMS

demo: build
	sh scripts/demo.sh bin/sprawlctl$(EXE)

# make bench [ONLY=name,name] [RUNS=n] [STEPS=n] [WORK=folder] [STORES=folder] [LINUX=folder] [PEERS=folder]
# See bench/README.md.
bench: build
	@$(BUILD) -o bin/bench$(EXE) ./bench
	@bin/bench$(EXE) -sprawlctl bin/sprawlctl$(EXE) $(if $(ONLY),-only '$(ONLY)') $(if $(RUNS),-runs $(RUNS)) \
		$(if $(STEPS),-steps $(STEPS)) $(if $(WORK),-work '$(WORK)') $(if $(LINUX),-linux '$(LINUX)') \
		$(if $(STORES),-stores '$(abspath $(STORES))') $(if $(PEERS),-peers '$(PEERS)')

torture:
	go test -count=1 -tags torture -timeout 0 ./internal/torture/...
	SPRAWL_TEST_STORE=git go test -count=1 -short -tags torture -timeout 0 ./internal/torture/...

# make hosts [HOSTS='claude codex'] installs the real agents outside the checkout, and drives each offline.
hosts: build
	sh scripts/hosts.sh $(HOSTS)

# What agents do, undone by the Windows build under Wine and the arm64 build under qemu-user.
# On Debian it needs wine, wine64, binutils-mingw-w64-x86-64 and qemu-user.
foreign:
	go test -count=1 -tags torture -timeout 30m -run TestForeignBuilds ./cmd/sprawlctl

clean:
	rm -rf bin dist
