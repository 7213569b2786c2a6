FAULTS ?= 500

.PHONY: chaos bounds

# Every pair of source and target meets that many faults, side by side.
chaos:
	PLUMLINE_TEST_FAULTS=$(FAULTS) PLUMLINE_TEST_SEED=$${PLUMLINE_TEST_SEED:-random} \
		$(GO) test -count=1 -timeout 0 -parallel 32 -v $(TESTFLAGS) -run TestChaos ./internal/e2e

bounds:
	PLUMLINE_TEST_TRANSACTION_MB=5000 PLUMLINE_TEST_ROW_MB=300 PLUMLINE_TEST_TABLES=5000 \
		$(GO) test -count=1 -timeout 0 -parallel 1 -v $(TESTFLAGS) -run TestBound ./internal/e2e
