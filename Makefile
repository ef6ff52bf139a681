# docs/testing.md describes every target.

REDIS_SERVER_COMMAND := $(or $(REDIS_SERVER),redis-server)
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
LIBRARY := $(TARGET)/release/libironbloom.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST := ironbloom-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
PORT ?= 6379

NEED := scripts/install-missing.sh cc libclang
SERVER_TESTS := cargo test --test server
LOCAL := IRONBLOOM_TEST_BACKEND=local
VALGRIND := valgrind --quiet --error-exitcode=99 --exit-on-first-error=yes \
	--suppressions=$(CURDIR)/scripts/valgrind.supp

.PHONY: build run test test-matrix test-clients test-large test-valgrind soak bench lint image dist

build:
	@$(NEED)
	cargo build --release

run: build
	@$(NEED) redis-server
	@mkdir -p $(TARGET)/data
	$(REDIS_SERVER_COMMAND) --bind 127.0.0.1 --port $(PORT) --dir $(TARGET)/data \
		--loadmodule $(LIBRARY) $(ARGS)

test:
	@$(NEED) redis-server words
	cargo test $(ARGS)

test-matrix:
	@$(NEED) words
	scripts/test-matrix.sh $(TARGET)/servers $(ARGS)

test-clients:
	@$(NEED) redis-server
	tests/clients/install.sh
	$(SERVER_TESTS) -- --ignored clients::

test-large:
	@$(NEED) redis-server
	$(LOCAL) $(SERVER_TESTS) -- --ignored --nocapture deployment::large::

test-valgrind:
	@$(NEED) redis-server words valgrind
	$(LOCAL) IRONBLOOM_TEST_WRAPPER='$(VALGRIND)' $(SERVER_TESTS) -- $(ARGS)

soak:
	@$(NEED) redis-server
	IRONBLOOM_SOAK_SECONDS=1800 $(SERVER_TESTS) model::

bench:
	@$(NEED) redis-server
	cargo bench --bench server -- $(ARGS)

lint:
	@$(NEED) shellcheck
	cargo fmt --check
	cargo clippy --all-targets -- -D warnings
	scripts/lint-scripts.sh $(TARGET)/linters

image:
	scripts/build-image.sh

dist: build
	rm -rf $(TARGET)/dist
	mkdir -p $(TARGET)/dist/$(DIST)
	cp $(LIBRARY) LICENSE $(TARGET)/dist/$(DIST)
	cd $(TARGET)/dist && tar -czf $(DIST).tar.gz $(DIST) && rm -r $(DIST) \
		&& $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(DIST).tar.gz \
		>$(DIST).tar.gz.sha256
	@ls $(TARGET)/dist/*
