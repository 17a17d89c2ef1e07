# An image for CI runners. Add the Terraform, OpenTofu or Terragrunt that you use.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 65532 sadopt
COPY --from=build /usr/local/bin/sadopt /usr/local/bin/sadopt
USER 65532
# Runners start a shell, so there is no entry point.
CMD ["sadopt", "--help"]
