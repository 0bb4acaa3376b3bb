GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := .tools/$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
FUZZTIME ?= 10s
KILLS ?= 1000
SEED ?= $(shell date +%s)

.PHONY: build dist demo test test-deps lint fuzz soak bench clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/syphon ./cmd/syphon-sim

# Archives, Debian packages and checksums. It takes VERSION and PLATFORMS: see docs/install.md.
dist:
	@sh scripts/dist.sh

demo:
	go run ./cmd/syphon demo

# The tests start their own servers, PostgreSQL included, on loopback. Vetting is left to lint.
test: test-deps
	go test -vet=off -timeout 20m ./...

test-deps:
	@sh scripts/test-deps.sh

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...

# Building it takes minutes, so conda-forge's build is taken where micromamba can get that.
$(GOLANGCI_LINT):
	micromamba create -qy -p "$(CURDIR)/.tools/$(GOLANGCI_LINT_VERSION)" -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION) >/dev/null 2>&1 || \
		GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

fuzz:
	@sh scripts/fuzz.sh $(FUZZTIME)

# KILLS is for each route that docs/guarantees.md lists.
soak: test-deps
	CI=true go test ./internal/faults -run '^TestKills$$' -count 1 -timeout 0 -v -kills $(KILLS) -seed $(SEED)

# Pass flags with BENCH, as in: make bench BENCH='-only copy -runs 1'
bench: build test-deps
	@sh scripts/test-deps.sh bench
	go run ./bench $(BENCH)

clean:
	rm -rf bin dist .tools
