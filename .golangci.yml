version: "2"
run:
  timeout: 25m
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - unconvert
    - usestdlibvars
  settings:
    staticcheck:
      checks:
        - all
        - -ST1005 # error texts are the reference's, capitals and all
        - -SA1019 # we serve deprecated fields and kinds
        - -QF1001
        - -QF1008
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
