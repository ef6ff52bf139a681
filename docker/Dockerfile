ARG BUILD_IMAGE=rust:1-trixie
ARG RUNTIME_IMAGE=debian:trixie-slim

FROM ${BUILD_IMAGE} AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends libclang-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /build
# Dependencies get a layer of their own, which changes to src/ leave cached.
# Benchmarks and examples are not copied, so their [[sections]] leave the manifest.
COPY Cargo.toml Cargo.lock ./
RUN sed -i '/^\[\[/,/^$/d' Cargo.toml \
    && mkdir src && touch src/lib.rs \
    && cargo build --release --locked
COPY src src
RUN touch src/lib.rs && cargo build --release --locked

FROM ${RUNTIME_IMAGE}
# A fixed id keeps volumes readable from one build of the image to the next.
RUN groupadd --system --gid 999 redis \
    && useradd --system --uid 999 --gid redis redis \
    && apt-get update \
    && apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o redis -g redis /data
COPY docker/entrypoint.sh docker/healthcheck.sh /usr/local/bin/
COPY docker/redis.conf /etc/ironbloom/
COPY LICENSE /usr/share/doc/ironbloom/
COPY --from=build /build/target/release/libironbloom.so /usr/local/lib/

USER 999:999
WORKDIR /data
VOLUME /data
ENV LISTEN_PORT=6379
EXPOSE 6379
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["healthcheck.sh"]
ENTRYPOINT ["entrypoint.sh"]
