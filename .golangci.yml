version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - reassign
    - revive
    - unconvert
    - wastedassign
  settings:
    revive:
      # Naming rules replaces revive's default set, most of which is taste.
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: error-strings
        - name: receiver-naming
        - name: waitgroup-by-value
  exclusions:
    rules:
      # A Close that only releases something has no error worth acting on.
      - linters: [errcheck]
        text: 'Error return value of `(.*\.)?Close` is not checked'
      # A program that cannot print has nowhere to say so.
      - linters: [errcheck]
        text: 'Error return value of `fmt\.Fprint(f|ln)?` is not checked'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
