# The controller and its Jobs run this one image. Both bases are Debian, of the same release.
ARG BUILD_IMAGE=rust:1.100-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin loam

FROM ${RUNTIME_IMAGE}
# Modules may run a shell, git and ssh. ssh refuses a user that has no passwd entry.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 loam \
 && useradd --uid 65532 --gid 65532 --no-log-init --create-home loam
COPY --from=build /src/target/release/loam /usr/local/bin/loam
USER 65532:65532
WORKDIR /home/loam
ENTRYPOINT ["/usr/local/bin/loam"]
