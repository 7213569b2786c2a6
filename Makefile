# docs/testing.md explains the variables that choose servers and seeds.
GO ?= go
GOLANGCI_LINT ?= golangci-lint
SOAK ?= 30m
FUZZ ?= 30s
FAULTS ?= 500
ARCHES ?= amd64 arm64
NFPM ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.47.0
# The tag or commit that Go recorded in the binary. Packages need a number even without one.
VERSION ?= $(shell ./plumline version | sed -E 's/^plumline v?([^ ]*).*/\1/; s/^devel$$/0.0.0/')

.PHONY: build demo test soak chaos bounds fuzz bench lint dist clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o plumline ./cmd/plumline

demo: build
	$(GO) build -o bin/demo ./internal/demo
	@PLUMLINE_TEST_BINARY=./plumline bin/demo

# Results are not cached, because Go cannot see the servers or the binary under test.
test:
	@$(GO) run ./internal/dbtest/prepare
	$(GO) test -count=1 -timeout 60m -parallel 4 $(TESTFLAGS) ./...

# Every pair of source and target runs for the whole time, side by side.
soak:
	PLUMLINE_TEST_DURATION=$(SOAK) PLUMLINE_TEST_SEED=$${PLUMLINE_TEST_SEED:-random} \
		$(GO) test -count=1 -timeout 0 -parallel 32 -v -run 'TestRandom(Histories|Shapes)' ./internal/e2e

# Every pair of source and target meets that many faults, side by side.
chaos:
	PLUMLINE_TEST_FAULTS=$(FAULTS) PLUMLINE_TEST_SEED=$${PLUMLINE_TEST_SEED:-random} \
		$(GO) test -count=1 -timeout 0 -parallel 32 -v $(TESTFLAGS) -run TestChaos ./internal/e2e

bounds:
	PLUMLINE_TEST_TRANSACTION_MB=5000 PLUMLINE_TEST_ROW_MB=300 PLUMLINE_TEST_TABLES=5000 \
		$(GO) test -count=1 -timeout 0 -parallel 1 -v $(TESTFLAGS) -run TestBound ./internal/e2e

# Go fuzzes one target at a time, each for the whole time.
fuzz:
	for target in $$($(GO) test -list '^Fuzz' ./internal/value | grep '^Fuzz'); do \
		$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ) $(TESTFLAGS) ./internal/value || exit; \
	done

bench: build
	$(GO) build -o bin/bench ./bench
	@PLUMLINE_TEST_BINARY=./plumline bin/bench $(BENCHFLAGS)

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

dist: build
	rm -rf dist
	mkdir -p dist/stage
	for shell in bash fish zsh; do ./plumline completion $$shell > dist/stage/plumline.$$shell || exit; done
	./plumline man > dist/stage/plumline.1
	gzip -9n dist/stage/plumline.1
	set -e; for arch in $(ARCHES); do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch $(GO) build -trimpath -ldflags=-s -o dist/plumline-linux-$$arch ./cmd/plumline; \
		for format in deb rpm; do \
			ARCH=$$arch VERSION=$(VERSION) $(NFPM) package --config packaging/nfpm.yaml --packager $$format --target dist; \
		done; \
	done
	rm -r dist/stage
	cd dist && sha256sum plumline* > SHA256SUMS

clean:
	rm -rf plumline bin dist
