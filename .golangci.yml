version: "2"

run:
  build-tags:
    - torture
    - hosts
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asasalint # a slice passed as one variadic argument
    - bidichk # invisible characters that reorder source text
    - bodyclose
    - durationcheck
    - errorlint # comparisons that miss a wrapped error
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr # returning the wrong, nil, error
    - reassign # writes to another package's variables
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    errorlint:
      errorf: false # %v is how a cause is kept out of the chain
    staticcheck:
      checks: ["SA*", "S1*"]
  exclusions:
    rules:
      # Whatever is written is synced and checked before it is closed.
      - linters: [errcheck]
        source: '^\s*defer .*\.[cC]lose\(\)'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
