# Bases laid out like the official images, for machines that cannot pull those.
ARG DEBIAN

# As ghcr.io/ggml-org/llama.cpp:server: no Python, and the server in /app, off PATH.
FROM ${DEBIAN} AS llama-server
# The program names its loader and its libraries by their path in the lab.
ARG PREFIX
COPY bin /app/
COPY lib ${PREFIX}/lib
ENV LLAMA_ARG_HOST=0.0.0.0
WORKDIR /app
ENTRYPOINT ["/app/llama-server"]

FROM ${DEBIAN} AS python
RUN apt-get update -qq && apt-get install -qq --no-install-recommends python3 python3-venv

# As vllm/vllm-openai-cpu from 0.32 on: an environment in /opt/venv, with bytecode.
FROM python AS vllm-cpu
RUN apt-get install -qq --no-install-recommends libnuma1 libgomp1 \
    && python3 -m venv --without-pip /opt/venv
COPY lib/python3.11/site-packages /opt/venv/lib/python3.11/site-packages
# podman rounds modification times as it copies, which makes most of the copied bytecode stale.
# One of torch's files needs a newer Python, so it is left out.
RUN python3 -m compileall -q -j 0 -x py312_intrinsics /opt/venv/lib
COPY bin/vllm /opt/venv/bin/
RUN sed -i '1c#!/opt/venv/bin/python3' /opt/venv/bin/vllm
ENV PATH=/opt/venv/bin:${PATH}
ENTRYPOINT ["vllm", "serve"]

# As vllm/vllm-openai's nonroot target: the system's Python. Only the files that tell the build.
FROM python AS vllm-cuda
WORKDIR /usr/local/lib/python3.11/dist-packages
RUN mkdir vllm vllm-0.32.0.dist-info torch && touch vllm/__init__.py \
    && echo "cuda: Optional[str] = '13.0'" > torch/version.py \
    && printf '#!/usr/bin/python3\nraise SystemExit("no GPU here")\n' > /usr/local/bin/vllm \
    && chmod +x /usr/local/bin/vllm
WORKDIR /
USER 2000:0
ENTRYPOINT ["vllm", "serve"]

# Less than any real base has: UBI 8's glibc, and no shell, libstdc++ or certificates.
FROM scratch AS old-glibc
COPY lib64/*.so* /lib64/
