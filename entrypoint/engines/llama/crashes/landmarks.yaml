# These lines show how far a start of llama-server has got.
# entrypoint/commands/diagnose/data/landmarks.yaml explains the keys.

marks:
  begins:
    - "llama_server: initializing"
    - "system_info: n_threads"
  advances:
    - "load_model: loading model"
    - "load_model: initializing"
    - warming up the model
    - model buffer size
  ready:
    - server is listening on http
    - ": listening on "
    - starting the main loop
  serves:
    - all slots are idle
    - stop processing
  stops:
    - cleaning up before exit
  fatal:
    - exiting due to

errors_as_warnings:
  - eranking will not work

wait_phrases: [warming up the model, threadpool init, ownloading, trying to download]

headers:
  - '(?<!\d)\d+\.\d\d\.\d{3}\.\d{3} ([DIWE]) '
  - '^([IWE]) (?=\w+:|srv )'

function_prefixes:
  - '(?:(?:srv|cmn|slot) +)?[a-z]\w*(?:\(\))?: '

echoes:
  - failed to (?:load model|create.context)(?! from \S+\.gguf\. )
  - error while trying to fit params|exiting due to

# ggml_abort() logs its caller's file and line, and then a message.
aborts:
  - '^\S*(?:ggml|llama|src|tools|common)\S*\.(?:c|cc|cpp|cu|cuh|h|m):\d+: '

vague:
  - '\.\w+:\d+: (?:!")?(?:fatal|CUDA|ROCm|MUSA|SYCL|CANN) error"?$'
  - '^ggml_\w+_compute_forward: \w+ failed$'
  - '^\s*current device: -?\d+, in function '

harmless:
  - failed to fit params|failed to mlock|failed to find ggml_backend
  - is normal during memory fitting
  - ^(?:print_info|llama_model_loader):\s+(?:- |\S+ +=)

chatter:
  - cleaning up before exit|Received second interrupt

resumes:
  - Downloading .* 100%

requests:
  - 'log_server_r\w*: (?:done )?(?:request|response): '

figures:
  - n_ctx += (?P<context>\d+)
  - n_ctx_(?:per_)?seq \((?P<context>\d+)\)
  - offloaded (?P<offloaded>\d+)/\d+ layers
  - (?P<no_https>HTTPS is not supported)
  - GET failed \((?P<listing_status>\d+)\)

memory_parts:
  weights: serve a smaller quantisation
  KV cache: lower `--ctx-size`
  compute: lower `--ubatch-size`
  process: allow for the server's own memory, which no flag lowers
  checkpoints: lower `--ctx-checkpoints`
  prompt cache: lower `--cache-ram`

hints:
  - match: '(?:ggml|src/llama)\S*\.(?:c|cpp|cu|cuh|h):\d+: '
    fix: >-
      llama.cpp gave up in its own code. Try a newer build, and then leave out the flags that choose
      kernels, such as `--flash-attn`, `--cache-type-k` and `--split-mode`
  - match: 'error loading model'
    fix: use a newer build, or a GGUF that was converted for this one
