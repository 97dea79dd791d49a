# Each target first gets the programs that it lacks, into .tools. See docs/local-mode.md.

TOOLS := $(CURDIR)/.tools
KUBERNETES := etcd kube-apiserver kube-controller-manager kubectl
export PATH := $(TOOLS)/bin:$(PATH)$(if $(KUBEBUILDER_ASSETS),:$(KUBEBUILDER_ASSETS))

STATE_DIR ?= .state
# More flags for `make run`, as in `make run ARGS=--debug`.
ARGS ?=

# These hold decisions, so nothing in them may be able to reach a cluster.
DECISION_CRATES := api composition gocompat packages

.DEFAULT_GOAL := build
.PHONY: build run test lint bench crds tools rust
# Two installs into .tools would collide, and cargo uses every core anyway.
.NOTPARALLEL:

# target/release/crossplane
build: rust
	cargo build --locked --release

# Three replicas on a private control plane, until Ctrl-C.
run: tools rust
	cargo run --locked --release -- core start --replicas 3 --local --state-dir "$(STATE_DIR)" $(ARGS)

# Everything that CI checks.
test: lint tools
	cargo test --locked --workspace --no-fail-fast

# The quick checks come first.
lint: rust
	@scripts/tools.sh "$(TOOLS)" shellcheck cargo-deny
	cargo fmt --all --check
	shellcheck .ci/run scripts/*.sh
	cargo deny --locked --workspace check --hide-inclusion-graph licenses bans sources
	for crate in $(DECISION_CRATES); do \
	  cargo deny --locked --exclude-dev --manifest-path "crates/$$crate/Cargo.toml" \
	    check --config scripts/decision-crates.toml bans || exit; \
	done
	cargo clippy --locked --workspace --all-targets -- --deny warnings

# The figures in the docs.
bench: tools rust
	cargo bench --locked --workspace --bench '*'

# manifests/crds, from the types in crates/api.
crds: rust
	REWRITE_CRDS=1 cargo test --locked --package crossplane-api the_manifests_are_current

# The programs of a private control plane.
tools:
	@scripts/tools.sh "$(TOOLS)" $(KUBERNETES)

rust:
	@command -v cc >/dev/null || { echo "error: a C compiler is needed; install gcc or clang" >&2; exit 1; }
	@scripts/tools.sh "$(TOOLS)" cargo
