# The launcher alone, with its own Python, for any engine's image: docker build -t launcher .
ARG BUILD_BASE=docker.io/library/debian:12-slim

FROM ${BUILD_BASE} AS launcher
ARG CONDA_CHANNEL PIP_CERT PIP_INDEX_URL
COPY scripts/image /src
RUN --mount=type=secret,id=ca sh /src/runtime.sh
COPY entrypoint /src/entrypoint
RUN sh /src/finish.sh

FROM launcher AS root
RUN sh /src/root.sh

FROM scratch
COPY --from=root /image /
COPY --from=launcher /opt/llm-entrypoint /opt/llm-entrypoint
ENV PATH=/opt/llm-entrypoint/bin
USER 65532:65532
ENTRYPOINT ["/opt/llm-entrypoint/bin/llm-entrypoint"]
CMD ["--help"]
