# docs/testing.md describes every target.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
LIBRARY := libironbloom.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
PORT ?= 6379
# Two servers must not share an AOF.
DATA := data/$(PORT)
ARCHITECTURES = $(shell scripts/dist-architectures.sh)
GLIBC := 2.28

# Versions 0.1.0 and 0.2.0, from which the tests upgrade.
FORMAT_1_COMMIT := 350ec902f20c4f7c4bde00c09e54ebe34ee8ffed
FORMAT_2_COMMIT := c72f9bfed7f5a968e03e8fe9b459e4cf667ac4f5
export IRONBLOOM_FORMAT_1_SO := $(TARGET)/released/format-1/$(LIBRARY)
export IRONBLOOM_FORMAT_2_SO := $(TARGET)/released/format-2/$(LIBRARY)

NEED := scripts/install-missing.sh cc libclang
SERVER_TESTS := cargo test --locked --test server
LOCAL := IRONBLOOM_TEST_BACKEND=local
VALGRIND := valgrind --quiet --error-exitcode=99 --exit-on-first-error=yes \
	--suppressions=$(CURDIR)/scripts/valgrind.supp
RELEASED := \
	scripts/build-released.sh $(FORMAT_1_COMMIT) '$(IRONBLOOM_FORMAT_1_SO)' '$(TARGET)/released/build' && \
	scripts/build-released.sh $(FORMAT_2_COMMIT) '$(IRONBLOOM_FORMAT_2_SO)' '$(TARGET)/released/build'

.PHONY: build run test test-matrix test-clients test-large test-valgrind soak bench bench-tool lint advisories image dist

build:
	@$(NEED)
	cargo build --locked --release

run:
	@scripts/check-port.sh '$(PORT)'
	@$(NEED) redis-server
	cargo build --locked --release -p ironbloom
	@scripts/run-server.sh '$(TARGET)/release/$(LIBRARY)' $(PORT) '$(DATA)' $(ARGS)

test:
	@$(NEED) redis-server words postgresql mariadb
	@$(RELEASED)
	cargo test --locked $(ARGS)

test-matrix:
	@$(NEED) redis-server words
	@$(RELEASED)
	scripts/test-matrix.sh '$(TARGET)/servers' $(ARGS)

# The manual's snippets run the tool. Building its tests builds it too, on the same dependencies.
test-clients:
	@$(NEED) redis-server postgresql
	tests/clients/install.sh
	cargo test --locked --no-run --test cli
	$(SERVER_TESTS) -- --ignored clients::

test-large:
	@$(NEED) redis-server
	$(LOCAL) $(SERVER_TESTS) -- --ignored --nocapture deployment::large::

test-valgrind:
	@$(NEED) redis-server words valgrind
	@$(RELEASED)
	$(LOCAL) IRONBLOOM_TEST_WRAPPER='$(VALGRIND)' $(SERVER_TESTS) -- $(ARGS)

soak:
	@$(NEED) redis-server
	IRONBLOOM_SOAK_SECONDS=1800 $(SERVER_TESTS) -- --test-threads 4 model::

bench:
	@$(NEED) redis-server
	cargo bench --locked -p ironbloom --bench server -- $(ARGS)

bench-tool:
	@$(NEED) redis-server postgresql mariadb
	cargo bench --locked -p ironbloom-cli --bench tool -- $(ARGS)

# With the examples, rustdoc finds the dependencies as clippy checked them.
lint:
	@$(NEED) c++
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	scripts/lint-scripts.sh '$(TARGET)'
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --document-private-items \
		--lib --bins --examples
	scripts/lint-crates.sh '$(TARGET)' licenses
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	CARGO_PROFILE_DEV_DEBUG=false \
		cargo check --locked --manifest-path fuzz/Cargo.toml --target-dir '$(TARGET)'

advisories:
	scripts/lint-crates.sh '$(TARGET)' advisories

image:
	scripts/build-image.sh $(ARGS)

dist:
	@$(NEED) redis-server
	rm -rf '$(TARGET)/dist'
	for architecture in $(ARCHITECTURES); do \
		archive=$$(scripts/dist-build.sh '$(TARGET)' $(GLIBC) $$architecture) && \
		scripts/dist-check.sh '$(TARGET)' $(GLIBC) "$$archive" || exit; \
	done
