# Each target first gets the programs that it lacks, into .tools. See docs/starting/local-mode.md.

TOOLS := $(CURDIR)/.tools
KUBERNETES := etcd kube-apiserver kube-controller-manager kubectl
export PATH := $(TOOLS)/bin:$(PATH)$(if $(KUBEBUILDER_ASSETS),:$(KUBEBUILDER_ASSETS))

STATE_DIR ?= .state
# More flags for `make run`, as in `make run ARGS=--debug`.
ARGS ?=

# The name that `make image` gives the image. The default is the chart's.
IMAGE ?= localhost/crossplane:v$(shell sed -n 's/^appVersion: //p' manifests/charts/crossplane/Chart.yaml)
# A benchmark only drives the release build, so it shares the tests' build itself.
BENCH := cargo bench --locked --workspace --profile dev
ON_PODS := e2e/cluster/run.sh
TEST_ON_PODS := $(ON_PODS) target/debug/image.tar cargo test --locked --offline --package crossplane-e2e --test e2e -- --ignored
TEST_CRATES := cargo test --locked --workspace --exclude crossplane-e2e --no-fail-fast

# Each of these is empty unless this machine lacks what some tests need.
NO_DISTRIBUTION = $(shell command -v docker-registry >/dev/null || echo true)
NO_POD_REGISTRY = $(if $(CLUSTER_REGISTRY),,$(TEST_KUBECONFIG))
NO_SANDBOX = $(shell PATH="$(PATH)" bwrap --unshare-user --unshare-net --dev-bind / / bwrap --unshare-user --unshare-pid --ro-bind / / --proc /proc true 2>/dev/null || echo true)
NO_REAL_PACKAGES = $(if $(REAL_PACKAGES),,true)
NO_NEIGHBOURS = $(if $(REAL_NEIGHBOURS),,true)
NO_CERT_MANAGER = $(NO_NEIGHBOURS)$(TEST_KUBECONFIG)
# Usage: $(call say_skipped,CONDITION,WHAT AND WHY)
say_skipped = $(if $(1),@echo "SKIPPED: $(2); see docs/reference/testing.md" >&2)

.DEFAULT_GOAL := build
.PHONY: build image run check test test-pods test-takeover debug-image lint bench soak crds reference tools helm rust image-host
# Two installs into .tools would collide, and cargo uses every core anyway.
.NOTPARALLEL:

# target/release/crossplane, which is static if this machine can link it so. The flags apply to the last
# step alone, so that other commands share the libraries of this build.
build: rust
	cargo rustc --locked --release --package crossplane -- $$(scripts/libc.sh link-flags)

# target/image.tar, an OCI archive.
image: image-host build
	scripts/image.sh target/release/crossplane "$(IMAGE)" target/image.tar

# Three replicas on a private control plane, until Ctrl-C. The link puts the program on the same PATH as kubectl.
run: tools rust
	cargo build --locked --profile local --package crossplane
	ln -sf ../../target/local/crossplane "$(TOOLS)/bin/crossplane"
	target/local/crossplane core start --replicas 3 --local --state-dir "$(STATE_DIR)" $(ARGS)

# The quick loop: the lints, and the tests that start no other program.
check: lint
	scripts/hermetic.sh $(TEST_CRATES)

# Everything that CI checks. A crate's ignored tests are those that start another program.
test: check tools helm
	@scripts/tools.sh "$(TOOLS)" cosign vault prometheus promtool
	$(TEST_CRATES) -- --ignored $(if $(NO_DISTRIBUTION),--skip distribution::)
	cargo test --locked --package crossplane-e2e --no-fail-fast
	$(if $(NO_NEIGHBOURS),,cargo test --locked --package crossplane-e2e --test e2e -- --ignored neighbours::flux:: traces::)
	$(if $(NO_SANDBOX),,cargo test --locked --package crossplane-e2e --test e2e -- --ignored sandbox:: $(if $(NO_REAL_PACKAGES),--skip the_real_))
	@$(MAKE) --no-print-directory test-pods $(if $(UPSTREAM_RELEASES),test-takeover)
	$(call say_skipped,$(NO_SANDBOX),the tests of packages in a sandbox need bwrap and user namespaces)
	$(call say_skipped,$(NO_REAL_PACKAGES),the tutorial and the tests of the real functions need REAL_PACKAGES)
	$(call say_skipped,$(NO_DISTRIBUTION),the test against a real registry needs docker-registry)
	$(call say_skipped,$(NO_NEIGHBOURS),the tests with the real Flux and OpenTelemetry Collector need REAL_NEIGHBOURS)
	$(call say_skipped,$(if $(UPSTREAM_RELEASES),,true),the takeover on pods needs UPSTREAM_RELEASES)

# The chart, with a debug image, on a cluster that runs pods. See docs/reference/testing.md.
test-pods: tools helm debug-image
	$(TEST_ON_PODS) pods:: $(if $(NO_CERT_MANAGER),,neighbours::cert_manager::) $(if $(NO_POD_REGISTRY),--skip pods::packages::) $(if $(NO_REAL_PACKAGES),--skip the_real_)
	$(call say_skipped,$(NO_POD_REGISTRY),the tests of packages' pods need CLUSTER_REGISTRY)
	$(call say_skipped,$(NO_REAL_PACKAGES),the tests of the real provider and function need REAL_PACKAGES)
	$(call say_skipped,$(NO_CERT_MANAGER),the test with the real cert-manager needs REAL_NEIGHBOURS and the one-node cluster)
	$(call say_skipped,$(TEST_KUBECONFIG),the step that rotates the authority under load needs the one-node cluster)

# From upstream's pods to ours and back. Each release starts on a new cluster.
test-takeover: tools helm debug-image
	@: "$${UPSTREAM_RELEASES:?see docs/reference/testing.md}" "$${REAL_PACKAGES:?see docs/reference/testing.md}"
	$(TEST_ON_PODS) takeover::live::v2_4
	$(TEST_ON_PODS) takeover::live::v2_3
	$(TEST_ON_PODS) takeover::live::v1_20
	$(if $(NO_NEIGHBOURS),,$(TEST_ON_PODS) takeover::sql::)
	$(call say_skipped,$(NO_NEIGHBOURS),the takeover of provider-sql and PostgreSQL needs REAL_NEIGHBOURS)

debug-image: image-host rust
	cargo build --locked --workspace --examples --tests --bin crossplane
	scripts/image.sh target/debug/crossplane localhost/crossplane:debug target/debug/image.tar

# The quick checks come first.
lint: rust
	@scripts/tools.sh "$(TOOLS)" shellcheck cargo-deny
	cargo fmt --all --check
	shellcheck .ci/run scripts/*.sh e2e/cluster/*.sh e2e/testdata/manual/*.sh
	cargo deny --locked --workspace check --hide-inclusion-graph licenses bans sources
	cargo run --locked --quiet --package crossplane-layout
	cargo clippy --locked --workspace --all-targets -- --deny warnings

# The figures in the docs.
bench: tools helm image
	CROSSPLANE_BINARY="$(CURDIR)/target/release/crossplane" $(BENCH) --bench admission --bench failover --bench filtering --bench overview --bench packages --bench preview --bench scale $(if $(NO_REAL_PACKAGES),,--bench scenarios)
	$(BENCH) --bench pods --no-run
	CI=true $(ON_PODS) target/image.tar $(BENCH) --offline --bench pods
	$(call say_skipped,$(NO_REAL_PACKAGES),the benchmarks of scenarios and of pipelines need REAL_PACKAGES)

# Seeded faults under load, judged from the audit log. SOAK_FAULTS and SOAK_SEED change the run.
soak: tools helm image
	$(BENCH) --bench soak --no-run
	CI=true $(ON_PODS) target/image.tar $(BENCH) --offline --bench soak

# manifests/crds, from the types in crates/model/api.
crds: rust
	REWRITE_CRDS=1 cargo test --locked --package crossplane-api --lib the_manifests_are_current

# The manual's references of the API and the flags, from the code.
reference: rust
	REWRITE_REFERENCE=1 cargo test --locked --package crossplane-manual --package crossplane the_reference_of_

# The programs of a private control plane, and the sandbox for its packages.
tools:
	@scripts/tools.sh "$(TOOLS)" $(KUBERNETES) bwrap

helm:
	@scripts/tools.sh "$(TOOLS)" helm

# A machine that cannot make an image says so before the build.
image-host:
	@scripts/image.sh check-host

rust:
	@command -v cc >/dev/null || { echo "error: a C compiler is needed; install gcc or clang" >&2; exit 1; }
	@scripts/tools.sh "$(TOOLS)" cargo
