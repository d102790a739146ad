# For linux/amd64 and linux/arm64. Every dependency comes as a wheel, so neither stage has a compiler.

FROM python:3.11-slim-bookworm AS build
# `fleet` alone gives a smaller image, which cannot read ONNX, GGUF or Excel files.
ARG EXTRAS=fleet,models
WORKDIR /src
COPY pyproject.toml README.md ./
COPY gemm gemm
COPY app app
# pyproject.toml states the versions.
# hadolint ignore=DL3013
RUN python -m venv /opt/gemmtune \
    && /opt/gemmtune/bin/pip install --quiet --no-cache-dir --only-binary :all: ".[${EXTRAS}]" \
    && /opt/gemmtune/bin/pip uninstall --quiet --yes pip setuptools \
    && mkdir /data

FROM python:3.11-slim-bookworm
COPY --from=build /opt/gemmtune /opt/gemmtune
COPY --from=build --chown=10001:10001 /data /data
ENV PATH=/opt/gemmtune/bin:$PATH \
    HOME=/data \
    GEMMTUNE_HOME=/data \
    GEMMTUNE_HOST=0.0.0.0 \
    GEMMTUNE_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-I", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['GEMMTUNE_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["gemmtune"]
CMD ["serve"]
