version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
  settings:
    errcheck:
      # Nothing useful follows from a failed print to a terminal, or a failed close of what was only read.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
    misspell:
      ignore-rules: [creater] # a name in k8s.io/apiserver
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Errors are sentences for users (ST1005).
      checks: [all, -ST1005, -ST1003, -ST1020, -ST1021, -ST1022]
  exclusions:
    paths: [web/node_modules]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
