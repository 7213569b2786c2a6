version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
  settings:
    # Imports point down: top, stages, drivers, words. Tests are exempt.
    depguard:
      rules:
        words:
          list-mode: lax
          files:
            - "${base-path}/internal/schema/**"
            - "${base-path}/internal/value/**"
            - "${base-path}/internal/change/**"
            - "${base-path}/internal/config/**"
            - "${base-path}/internal/status/**"
            - "${base-path}/internal/shape/**"
            - "${base-path}/internal/clock/**"
            - "!$test"
          allow:
            - github.com/plumline/plumline/internal/schema
            - github.com/plumline/plumline/internal/value
            - github.com/plumline/plumline/internal/change
            - github.com/plumline/plumline/internal/config
            - github.com/plumline/plumline/internal/status
            - github.com/plumline/plumline/internal/shape
            - github.com/plumline/plumline/internal/clock
          deny:
            - pkg: github.com/plumline/plumline
              desc: the lowest layer imports only its own packages
        drivers:
          list-mode: lax
          files:
            - "${base-path}/internal/source/**"
            - "${base-path}/internal/target/**"
            - "${base-path}/internal/gpfdist/**"
            - "${base-path}/internal/ddl/**"
            - "${base-path}/internal/pgsource/**"
            - "${base-path}/internal/mysqltarget/**"
            - "!$test"
          allow:
            - github.com/plumline/plumline/internal/schema
            - github.com/plumline/plumline/internal/value
            - github.com/plumline/plumline/internal/change
            - github.com/plumline/plumline/internal/config
            - github.com/plumline/plumline/internal/status
            - github.com/plumline/plumline/internal/shape
            - github.com/plumline/plumline/internal/clock
            - github.com/plumline/plumline/internal/source
            - github.com/plumline/plumline/internal/target
            - github.com/plumline/plumline/internal/gpfdist
            - github.com/plumline/plumline/internal/ddl
            - github.com/plumline/plumline/internal/pgsource
            - github.com/plumline/plumline/internal/mysqltarget
          deny:
            - pkg: github.com/plumline/plumline
              desc: a driver imports only drivers and words
        stages:
          list-mode: lax
          files:
            - "${base-path}/snapshot/**"
            - "${base-path}/binlog/**"
            - "${base-path}/apply/**"
            - "${base-path}/checkpoint/**"
            - "${base-path}/wal/**"
            - "${base-path}/load/**"
            - "!$test"
          allow:
            - github.com/plumline/plumline/internal/schema
            - github.com/plumline/plumline/internal/value
            - github.com/plumline/plumline/internal/change
            - github.com/plumline/plumline/internal/config
            - github.com/plumline/plumline/internal/status
            - github.com/plumline/plumline/internal/shape
            - github.com/plumline/plumline/internal/clock
            - github.com/plumline/plumline/internal/source
            - github.com/plumline/plumline/internal/target
            - github.com/plumline/plumline/internal/gpfdist
            - github.com/plumline/plumline/internal/ddl
            - github.com/plumline/plumline/internal/pgsource
            - github.com/plumline/plumline/internal/mysqltarget
          deny:
            - pkg: github.com/plumline/plumline
              desc: a stage imports only drivers and words, never another stage
        harness:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/bench/**"
            - "!${base-path}/internal/{dbtest,demo,e2e}/**"
          deny:
            - pkg: github.com/plumline/plumline/internal/dbtest
              desc: the test harness stays out of the product
            - pkg: github.com/plumline/plumline/internal/e2e
              desc: the test harness stays out of the product
        black-box:
          list-mode: lax
          files:
            - "${base-path}/internal/{dbtest,e2e}/**"
          allow:
            - github.com/plumline/plumline/internal/dbtest
            - github.com/plumline/plumline/internal/e2e
          deny:
            - pkg: github.com/plumline/plumline
              desc: what judges the product shares no code with it

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
