version: "2"

run:
  allow-serial-runners: true
  build-tags: [publiccharts]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupword
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - gocyclo
    - gosec
    - intrange
    - loggercheck
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Each rule lists the folders that must not import the one that it is named after. docs/dev/architecture.md has the order.
    depguard:
      rules:
        object:
          files: ["${base-path}/api/**", "**/internal/{text,slice,evallimit,version}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/object}]
        gitops:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/gitops}]
        actor:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object,gitops}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/actor}]
        breakglass:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/breakglass}]
        protocol:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor,breakglass}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/protocol}]
        records:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor,breakglass,protocol}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/records}]
        admission:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor,breakglass,protocol,records}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/admission}]
        guard:
          files: ["${base-path}/{api,config}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor,breakglass,protocol,records,admission,plugin,link}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/guard}]
        plugin:
          files: ["${base-path}/{api,config,webhook}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor,breakglass,protocol,records,admission,guard,link}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/plugin}]
        link:
          files: ["${base-path}/{api,config,webhook}/**", "**/internal/{text,slice,evallimit,version,object,gitops,actor,breakglass,protocol,records,admission,guard,plugin}/**", "!$test"]
          deny: [{pkg: gitonly.dev/gitonly/internal/link}]
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocyclo:
      min-complexity: 25
    gosec:
      excludes:
        - G104 # errcheck does this.
        - G304 # Reading the file that the user names is the point.
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB,cluster.T,T"}]
        - name: early-return
        - name: error-naming
        - name: error-return
        - name: increment-decrement
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests start programs, hold made-up secrets and draw seeded numbers.
      - path: (^test/|_test\.go$)
        linters: [gosec]
      # These implement breakglass.Event, of which only some can fail.
      - path: ^internal/breakglass/
        text: applyTo - result 0
        linters: [unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [gitonly.dev/gitonly]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
