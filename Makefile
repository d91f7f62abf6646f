.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

export CGO_ENABLED := 0

# Empty means the chart's version.
VERSION ?=
# More arguments for go test, such as TESTFLAGS='-v -run Flux'.
TESTFLAGS ?=

# Go does not look into a folder whose name starts with a dot.
TOOLS          := $(CURDIR)/bin/.tools
CONTROLLER_GEN := $(TOOLS)/controller-gen/v0.23.0/bin/controller-gen
GOLANGCI_LINT  := $(TOOLS)/golangci-lint/2.12.2/bin/golangci-lint
HELM           := $(TOOLS)/helm/4.2/bin/helm
KUSTOMIZE      := $(TOOLS)/kustomize/5.8.1/bin/kustomize
OPA            := $(TOOLS)/opa/1.17.0/bin/opa

WITH_TOOLS := PATH="$(dir $(HELM)):$(dir $(KUSTOMIZE)):$$PATH"
# These tests build and start programs, which Go's test cache cannot see.
GO_TEST := $(WITH_TOOLS) go test -count=1 -timeout=60m
# Only what is under test/ starts a server.
UNIT_PACKAGES = $$(go list ./... | grep -v '/gitonly/test/')

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: demo
demo: ## Show the guard at work on a real API server under real Argo CD, then clean up
	@go run ./test/demo

.PHONY: demo-up
demo-up: ## Start the demo's cluster, and print kubeconfigs to play with
	@go build -o bin/test/demo ./test/demo && exec bin/test/demo -up

.PHONY: build
build: ## Build gitonly and kubectl-gitonly into bin/
	go build -o bin/ ./cmd/...

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Write the generated files
	"$(CONTROLLER_GEN)" object paths=./api/... crd output:crd:dir=charts/gitonly/files/crds
	go generate ./...

.PHONY: lint lint-go lint-rego lint-chart lint-generated
lint: lint-go lint-rego lint-chart lint-generated ## Check the Go, the Rego, the chart and the generated files

# The linter's cache holds absolute paths. Read from another folder, they escape the path rules in .golangci.yml.
lint-go: $(GOLANGCI_LINT)
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/.lint-cache$(CURDIR)" "$(GOLANGCI_LINT)" run ./...

lint-rego: $(OPA)
	"$(OPA)" check --strict -s policies/input.schema.json policies
	"$(OPA)" fmt --fail --diff policies

lint-chart: $(HELM)
	"$(HELM)" lint --strict --kube-version 1.30.0 charts/gitonly

CHECKSUMS := find . \( -path ./bin -o -path ./dist -o -path ./.git \) -prune -o -type f -exec cksum {} + | sort -k 3
lint-generated: $(CONTROLLER_GEN)
	@$(CHECKSUMS) > bin/before-generate
	@$(MAKE) --no-print-directory generate
	@$(CHECKSUMS) | diff bin/before-generate - || { echo 'These generated files were out of date. Commit them.'; exit 1; }

.PHONY: test
test: $(HELM) $(KUSTOMIZE) test-rego ## Run the unit, Rego and end-to-end tests, some under real Argo CD
	$(GO_TEST) $$(go list ./... | grep -Ev '/test/(faults|engines)$$') $(TESTFLAGS)
	@# Beside other tests, real Argo CD makes a small machine miss the webhook's timeout.
	$(GO_TEST) ./test/engines $(TESTFLAGS)

.PHONY: test-unit test-rego
test-unit: $(HELM) $(KUSTOMIZE) test-rego ## Run the unit and Rego tests, which start no server
	$(WITH_TOOLS) go test $(UNIT_PACKAGES) $(TESTFLAGS)

test-rego: $(OPA)
	"$(OPA)" test --ignore '*.json' policies

# One of each kind: a crash, a restart, an upgrade, a new CA, and an API server that takes no records.
SHORT_FAULTS := 'WhenAReplicaIsKilled|WhenTheAPIServerRestarts|UpgradesTheChartUnderLoad|RotatesTheCA|NoWindowOpensWithoutItsRecord'

.PHONY: test-race test-faults
test-race test-faults: export CGO_ENABLED := 1
test-race: $(HELM) ## Run the guard's unit tests and a few fault tests, with the race detector
	$(WITH_TOOLS) go test -race $$(go list ./internal/... ./webhook/... | grep -v /internal/plugin)
	GITONLY_RACE=1 $(GO_TEST) -race ./test/faults -run $(SHORT_FAULTS) $(TESTFLAGS)

test-faults: $(HELM) ## Break things under load, with the race detector
	GITONLY_RACE=1 $(GO_TEST) -race -v ./test/faults $(TESTFLAGS)

.PHONY: test-engines
test-engines: $(HELM) $(KUSTOMIZE) ## Run every test of real Argo CD and real Flux (docs/dev/testing.md)
	GITONLY_ENGINES=all $(GO_TEST) -timeout=120m -v ./test/engines $(TESTFLAGS)

.PHONY: test-pods
test-pods: $(HELM) ## Run the image and the packaged chart under a real kubelet. It needs root
	GITONLY_PODS=1 $(GO_TEST) -v ./test/pods $(TESTFLAGS)

.PHONY: bench
bench: $(HELM) ## Measure speed and memory against their baselines
	$(GO_TEST) -v -run '^$$' -bench . -benchtime 1x ./test/bench $(TESTFLAGS)

.PHONY: dist
dist: ## Build the image, the chart and the plugin's archives into dist/
	go run ./hack/dist -version "$(VERSION)"

.PHONY: image
image: ## Push the image: make image REGISTRY=registry.example.com/team
	$(if $(REGISTRY),,$(error name a registry: make image REGISTRY=registry.example.com/team))
	go run ./hack/dist -version "$(VERSION)" -plugin-platforms= -push "$(REGISTRY)"

# Each tool's version is in its path. conda-forge spares a long build where micromamba is installed.
go_install = GOBIN="$(@D)" go install $(1)
conda_install = mkdir -p "$(dir $(@D:/bin=))" && micromamba create --yes --quiet --prefix "$(@D:/bin=)" --override-channels --channel conda-forge $(1)
conda_or_go_install = $(if $(shell command -v micromamba),$(call conda_install,$(1)),$(call go_install,$(2)))

$(TOOLS)/controller-gen/%/bin/controller-gen:
	$(call go_install,sigs.k8s.io/controller-tools/cmd/controller-gen@$*)

$(TOOLS)/opa/%/bin/opa:
	$(call conda_or_go_install,opa=$*,github.com/open-policy-agent/opa@v$*)

$(TOOLS)/golangci-lint/%/bin/golangci-lint:
	$(call conda_or_go_install,golangci-lint=$*,github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*)

$(HELM):
	$(call conda_or_go_install,kubernetes-helm=4.2.0,helm.sh/helm/v4/cmd/helm@v4.2.4)

$(TOOLS)/kustomize/%/bin/kustomize:
	$(call conda_or_go_install,kustomize=$*,sigs.k8s.io/kustomize/kustomize/v5@v$*)
