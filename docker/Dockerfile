ARG BUILD_IMAGE=rust:1.100-trixie
ARG RUNTIME_IMAGE=debian:trixie-slim

# The workspace with empty sources. Building it gives the dependencies a layer of their own.
FROM ${BUILD_IMAGE} AS workspace
RUN apt-get update \
    && apt-get install -y --no-install-recommends libclang-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY cli/Cargo.toml cli/
COPY testkit/Cargo.toml testkit/
# Benchmarks, examples and tests are not copied, so their sections leave the manifests.
RUN sed -Ei '/^\[\[(bench|example|test)]]/,/^$/d' Cargo.toml cli/Cargo.toml \
    && mkdir src cli/src testkit/src \
    && touch src/lib.rs testkit/src/lib.rs \
    && echo 'fn main() {}' >cli/src/main.rs

FROM workspace AS module
RUN cargo build --locked --release --package ironbloom
COPY src src
# Cargo goes by modification times, and the real sources may be older than the empty ones.
RUN touch src/lib.rs && cargo build --locked --release --package ironbloom

FROM workspace AS tool
# `dev` builds a slow tool quickly, which is enough to test the image.
ARG TOOL_PROFILE=release
ENV CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
RUN cargo build --locked --profile "$TOOL_PROFILE" --package ironbloom-cli
COPY cli/src cli/src
RUN touch cli/src/main.rs \
    && cargo build --locked --profile "$TOOL_PROFILE" --package ironbloom-cli \
    && cp target/*/ironbloom-cli /usr/local/bin/

FROM ${RUNTIME_IMAGE}
# A fixed id keeps volumes readable from one build of the image to the next.
RUN groupadd --system --gid 999 redis \
    && useradd --system --uid 999 --gid redis redis \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o redis -g redis /data
COPY docker/entrypoint.sh docker/healthcheck.sh /usr/local/bin/
COPY docker/redis.conf /etc/ironbloom/
COPY LICENSE /usr/share/doc/ironbloom/
COPY --from=module /build/target/release/libironbloom.so /usr/local/lib/
COPY --from=tool /usr/local/bin/ironbloom-cli /usr/local/bin/

USER 999:999
WORKDIR /data
VOLUME /data
ENV LISTEN_PORT=6379
EXPOSE 6379
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["healthcheck.sh"]
ENTRYPOINT ["entrypoint.sh"]
