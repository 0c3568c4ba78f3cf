ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY service service
RUN python3 -m venv /opt/polylogit \
    && /opt/polylogit/bin/pip install --no-cache-dir --constraint constraints.txt ".[dask,onnx,s3]"

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home polylogit && install --directory --owner polylogit /data
COPY --from=build /opt/polylogit /opt/polylogit

# Beyond loopback the service starts only with a key, or with --no-auth.
ENV PATH=/opt/polylogit/bin:$PATH \
    POLYLOGIT_HOST=0.0.0.0 \
    POLYLOGIT_PORT=8000 \
    POLYLOGIT_STORE=/data \
    MPLCONFIGDIR=/tmp/matplotlib
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
    CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$POLYLOGIT_PORT/health')"

# With no shell in between, the service itself receives SIGTERM.
ENTRYPOINT ["polylogit"]
CMD ["serve"]
