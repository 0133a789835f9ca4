name: images
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  mount:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Run the launcher's copy in each distribution
        run: |
          docker build -t launcher .
          docker run --rm -v launcher:/copy launcher copy-to /copy
          for image in debian:13 ubuntu:22.04 cgr.dev/chainguard/wolfi-base \
            registry.access.redhat.com/ubi{8,9}/ubi-micro; do
            docker run --rm --user 1000770000:0 --read-only -v launcher:/launcher:ro \
              --entrypoint /launcher/bin/llm-entrypoint "$image" snapshot
          done

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        device: [cpu, cuda]
        engine: [vllm, llama-server]
    env:
      DEVICE: ${{ matrix.device }}
      ENGINE: ${{ matrix.engine }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Make room for the CUDA bases
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc /opt/hostedtoolcache
      - name: Build on the official base
        run: docker build -f "Dockerfile.$DEVICE" --target "$ENGINE" -t image .
      - name: Get a small model
        run: |
          python3 -m venv .venv
          .venv/bin/pip install '.[demo]'
          PYTHONPATH=scripts LLM_ENTRYPOINT_LAB=/tmp/lab .venv/bin/python -c \
            'from lab.models import CHAT, real_gguf; real_gguf(CHAT)'
          chmod -R a+rX /tmp/lab
          model=/models/SmolLM2-135M-Instruct
          [ "$ENGINE" = vllm ] || model=$model.gguf
          echo "MODEL=$model" >> "$GITHUB_ENV"
      - name: Refuse without a GPU
        if: matrix.device == 'cuda'
        run: |
          flags=()
          [ "$ENGINE" = vllm ] || flags=(--n-gpu-layers 99)
          status=0
          docker run --rm -v /tmp/lab:/models:ro image --model "$MODEL" "${flags[@]}" 2> log || status=$?
          cat log
          [ "$status" = 78 ]
          grep -q -e --gpus log
      - name: Serve as a nameless UID with a read-only root
        if: matrix.device == 'cpu'
        run: |
          docker run -d --name server --memory 4g --cpus 2 --user 1000770000:0 --read-only \
            --tmpfs /tmp:exec -v /tmp/lab:/models:ro -p 127.0.0.1:8080:8080 \
            image --model "$MODEL" --port 8080
          trap 'docker logs server; docker rm -f server' EXIT
          timeout 600 sh -c 'until docker exec server llm-entrypoint health; do sleep 2; done'
          curl --fail -H 'Content-Type: application/json' http://127.0.0.1:8080/v1/chat/completions \
            -d '{"messages": [{"role": "user", "content": "What is the capital of France?"}],
                 "temperature": 0, "max_tokens": 16}' | grep Paris
