- code: crash.gpu-memory
  order: 1100
  match: 'allocating (?P<needed>[\d.]+ MiB) on device (?P<device>\d+): \w+ failed: out of memory'
  cause: GPU {device} has too little free memory for a buffer of {needed}
  fix: &llama-gpu-fix >-
    lower `--ctx-size`[[ below {context}]] or `--n-gpu-layers`[[ below {offloaded}]], or leave both
    unset so that the server chooses values that fit
  source: https://github.com/gpustack/gpustack/issues/1269
  sample: >-
    ggml_backend_cuda_buffer_type_alloc_buffer: allocating 4480.00 MiB on device 3: cudaMalloc
    failed: out of memory
- code: crash.gpu-memory
  order: 1110
  match: '(?:unable|failed) to allocate (?P<device>(?:CUDA|ROCm|Vulkan|SYCL)\d+) buffer(?: of size (?P<bytes>\d+))?|cudaMalloc failed: out of memory|ErrorOutOfDeviceMemory|(?:CUDA|ROCm) error: (?:out of memory|the resource allocation failed)'
  cause: the GPU[[ {device}]] has too little free memory for a buffer[[ of {bytes} bytes]]
  fix: *llama-gpu-fix
  source: https://github.com/ggml-org/llama.cpp/issues/11476
  sample: "llama_model_load: error loading model: unable to allocate CUDA0 buffer"
- code: crash.host-allocation
  order: 1120
  match: insufficient memory \(attempted to allocate +(?P<needed>[\d.]+ MB)|(?:unable|failed) to allocate CPU\w* buffer
  cause: the host refused to allocate a buffer[[ of {needed}]]
  fix: lower `--ctx-size`[[ below {context}]], or use a smaller model or more memory
  source: made on llama-server 11669
  sample: "ggml_aligned_malloc: insufficient memory (attempted to allocate 781250.00 MB)"
