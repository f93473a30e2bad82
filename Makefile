CARGO ?= cargo
# Cargo hands its own path to build scripts under this name.
unexport CARGO

export WASMGATE_TOOLS := $(or $(WASMGATE_TOOLS),$(CURDIR)/.tools)

# scripts/tools leaves this link where the usual rustc has no wasm target. A recipe reads it after
# its prerequisites have run.
guest_rustc = $(shell readlink "$(WASMGATE_TOOLS)/bin/guest-rustc")
with_guest_rustc = $(if $(guest_rustc),WASMGATE_GUEST_RUSTC="$(guest_rustc)")
cargo = $(with_guest_rustc) $(CARGO)
guests = $(with_guest_rustc) scripts/guests

.PHONY: bench build examples test test-node image dist lint demo wasm-target
.NOTPARALLEL:

build: wasm-target examples
	$(cargo) build --release --locked --bin wasmgate --target-dir target

examples: wasm-target
	$(guests) build $(CARGO)

test: wasm-target
	scripts/tools test
	$(guests) build $(CARGO)
	$(cargo) test --workspace --locked

# On the tests' own build. A node needs root: SUDO=sudo.
test-node: wasm-target
	scripts/tools test node
	$(cargo) test --workspace --locked --test e2e --no-run
	$(SUDO) env WASMGATE_TOOLS="$(WASMGATE_TOOLS)" scripts/test-node "$${CARGO_TARGET_DIR:-target}/debug/wasmgate"

image: build
	scripts/image target/release/wasmgate $(IMAGE)

dist: build
	scripts/dist target/release/wasmgate target/dist

lint: wasm-target
	$(CARGO) fmt --all --check
	shellcheck --external-sources .ci/run $$(grep -rlE '^#(!.*sh$$| shellcheck shell=)' scripts deploy demo tests 2>/dev/null)
	$(cargo) clippy --workspace --all-targets --locked -- -D warnings
	$(guests) lint $(CARGO)

# With --workspace the dependencies get the tests' features, so `make test` shares this compile.
demo: wasm-target
	scripts/tools demo
	$(cargo) build --workspace --locked --bin wasmgate
	KEEP="$(KEEP)" demo/run "$${CARGO_TARGET_DIR:-target}/debug/wasmgate"

bench: build
	scripts/tools bench
	tests/bench/run target/release/wasmgate target/policies target/bench

wasm-target:
	scripts/tools wasm
