# Untested: no image has been built from this file.
# From the repository's root: docker build --file packaging/Dockerfile --tag steady .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package steady-ci

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 7878 --user-group steady \
    && install --directory --owner steady --group steady /data
COPY --from=build /source/target/release/steady /usr/local/bin/steady
USER 7878:7878
# steady.db and steady.toml are looked for here.
WORKDIR /data
VOLUME /data
EXPOSE 7878
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:7878/healthz"]
ENTRYPOINT ["steady"]
CMD ["serve", "--listen", "0.0.0.0:7878", "--read", "private"]
