- code: crash.gpu-too-few
  order: 4020
  match: World size \((?P<needed>\d+)\) is larger than the number of available GPUs \((?P<gpus>\d+)\)|number of required \w+ exceeds the total number of available|invalid device ordinal|local rank \d+ is out of bounds
  cause: the parallel sizes need more GPUs[[ ({needed})]] than the container has[[ ({gpus})]]
  fix: request more GPUs, or lower `--tensor-parallel-size` and the other parallel sizes. Over several nodes, pass `--nnodes`
  source: https://github.com/ai-dynamo/dynamo/issues/4934
  sample: Value error, World size (2) is larger than the number of available GPUs (1) in this node.
- code: crash.ray-placement
  order: 4030
  match: Cannot provide a placement group|Ray does not allocate any GPUs|Current node has no GPU available
  cause: Ray could not place all the workers
  fix: check `ray status` for free GPUs, and set `VLLM_HOST_IP` to the address by which Ray knows each node
  source: https://github.com/vllm-project/vllm/issues/13388
  sample: "ValueError: Cannot provide a placement group of placement_group_specs=[{'GPU': 1.0}] within 1800 seconds."
- code: crash.gpu-bfloat16
  order: 4090
  match: Bfloat16 is only supported on GPUs with compute capability
  cause: this GPU does not support bfloat16
  fix: pass `--dtype float16`
  source: https://github.com/vllm-project/vllm/issues/1157
  sample: "ValueError: Bfloat16 is only supported on GPUs with compute capability of at least 8.0."
- code: crash.gpu-quantization
  order: 4100
  match: 'not supported for the current GPU. Min\w* capability: (?P<least>\d+). Current capability: (?P<capability>\d+)'
  cause: the model's quantisation needs compute capability {least}, and this GPU has {capability}
  fix: use a checkpoint in another format, or a newer GPU
  source: vLLM 0.35, config/vllm.py
  sample: "Value error, The quantization method fp8 is not supported for the current GPU. Minimum capability: 80. Current capability: 75."
- code: crash.gpu-fp8
  order: 4110
  match: type fp8e4nv not supported in this architecture
  cause: an FP8 kernel needs compute capability 8.9, which this GPU lacks
  fix: remove `--kv-cache-dtype fp8`, or use a checkpoint that is not FP8
  source: https://github.com/vllm-project/vllm/issues/26431
  sample: ValueError("type fp8e4nv not supported in this architecture. The supported fp8 dtypes are ('fp8e4b15', 'fp8e5')")
- code: crash.gpu-uuid
  order: 4120
  match: "invalid literal for int\\(\\) with base 10: '(?P<device>(?:GPU|MIG)-[^']*)"
  cause: this vLLM cannot read {device} in CUDA_VISIBLE_DEVICES
  fix: give the GPU's index there, or use a newer vLLM
  source: https://github.com/vllm-project/vllm/issues/41848
  sample: "ValueError: invalid literal for int() with base 10: 'MIG-0b1c'"
- code: crash.attention-backend
  order: 4130
  match: No valid attention backend found|Selected backend (?P<backend>\S+) is not valid for this configuration
  cause: no attention backend that was tried[[ ({backend})]] suits this model, GPU and KV cache type
  fix: remove `--attention-backend` and `--kv-cache-dtype`; the line gives each backend's reason
  source: vLLM 0.35, platforms/cuda.py
  sample: "ValueError: Selected backend FLASH_ATTN is not valid for this configuration. Reason: ['kv_cache_dtype not supported']"
- code: crash.deep-gemm
  order: 4140
  match: Unknown recipe|recipe not found|Assertion error \(\S*(?:deepgemm|csrc/apis)
  cause: DeepGEMM has no working kernel for this GPU and model
  fix: set `VLLM_USE_DEEP_GEMM=0`
  source: https://github.com/vllm-project/vllm/issues/47130
  sample: "RuntimeError: Assertion error (csrc/utils/layout.hpp:76): Unknown recipe"
- code: crash.gpu-toolchain
  order: 4160
  match: "Could not find nvcc|nvcc: (?:not found|No such file)|No such file or directory: '\\S*(?:nvcc|ninja)'"
  cause: a kernel must be compiled at the start, and the image has no nvcc or no ninja
  fix: &no-jit >-
    install flashinfer-jit-cache, or install the CUDA toolkit and set `CUDA_HOME`. If only the
    sampler needs compiling, `VLLM_USE_FLASHINFER_SAMPLER=0` avoids it
  source: https://github.com/vllm-project/vllm/issues/21960
  sample: "/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found"
- code: crash.gpu-toolchain
  order: 4170
  kind: broad
  match: Ninja build failed|Error building extension|Command '\['ninja'
  cause: a kernel failed to compile at the start; the compiler's own error is near this line
  fix: *no-jit
  source: https://github.com/kserve/kserve/issues/4565
  sample: "RuntimeError: Ninja build failed. Ninja output:"
- code: crash.flashinfer-versions
  order: 4180
  match: flashinfer-(?P<package>cubin|jit-cache) version \(\S+\) does not match
  cause: flashinfer-{package} and FlashInfer differ in version
  fix: install both in the same version
  source: FlashInfer, jit/env.py
  sample: "RuntimeError: flashinfer-cubin version (0.5.3) does not match flashinfer version (0.6.1)."
- code: crash.compile-cache
  order: 4190
  kind: broad
  match: "AttributeError: '\\w+' object has no attribute|too many values to unpack"
  after: compile_cache
  cause: >-
    the error came after vLLM loaded a compile cache, which may have been made for another GPU or
    other settings
  fix: &empty-cache start with an empty cache (~/.cache/vllm/torch_compile_cache), or set `VLLM_DISABLE_COMPILE_CACHE=1`
  source: https://github.com/noonghunna/club-3090/pull/572
  sample: |
    INFO 07-04 10:00:00 [decorators.py:320] Directly load AOT compilation from path /root/.cache/vllm
    AttributeError: 'RowParallelLinear' object has no attribute 'workspace'
- code: crash.compile-cache
  order: 4200
  match: corrupted compilation artifact|failed to get the hash of the compiled graph
  cause: an earlier compilation left a damaged cache
  fix: *empty-cache
  source: https://github.com/vllm-project/vllm/issues/18851
  sample: "AssertionError: failed to get the hash of the compiled graph"
