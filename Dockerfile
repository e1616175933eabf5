# The wheel, with the native module and the console's page in it. The full Python image has the C linker.
FROM node:22-bookworm-slim AS node
FROM rust:1-slim-bookworm AS rust
FROM python:3.11-bookworm AS build
COPY --from=node /usr/local /usr/local
COPY --from=rust /usr/local /usr/local
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
WORKDIR /src
COPY pyproject.toml hatch_build.py constraints.txt README.md LICENSE ./
COPY app app
COPY agents agents
RUN python -m venv /opt/rejoinder
RUN REJOINDER_PAGE=require /opt/rejoinder/bin/pip install --no-cache-dir --constraint constraints.txt '.[msk]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/rejoinder /opt/rejoinder
RUN /opt/rejoinder/bin/rejoinder init /applications/example
ENV PATH=/opt/rejoinder/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1 REJOINDER_WORKER_HOST=0.0.0.0
USER 10001:10001
EXPOSE 9464 8470
ENTRYPOINT ["rejoinder"]
CMD ["worker", "/applications/example"]
