# docs/testing.md explains the variables that choose servers and seeds.
GO ?= go
GOLANGCI_LINT ?= golangci-lint
SOAK ?= 30m
FUZZ ?= 30s

.PHONY: build demo test soak fuzz bench lint clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o plumline ./cmd/plumline

demo: build
	$(GO) build -o bin/demo ./internal/demo
	@PLUMLINE_TEST_BINARY=./plumline bin/demo

# Results are not cached, because Go cannot see the servers or the binary under test.
test:
	@$(GO) run ./internal/dbtest/prepare
	$(GO) test -count=1 -timeout 60m $(TESTFLAGS) ./...

# Every pair of source and target runs for the whole time, side by side.
soak:
	PLUMLINE_TEST_DURATION=$(SOAK) PLUMLINE_TEST_SEED=$${PLUMLINE_TEST_SEED:-random} \
		$(GO) test -count=1 -timeout 0 -parallel 32 -v -run TestRandomHistories ./internal/e2e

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

clean:
	rm -rf plumline bin dist
