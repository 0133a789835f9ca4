- code: crash.kv-cache
  order: 1010
  match: max seq len \((?P<context>\d+)\), \((?P<needed>[\d.]+ GiB) KV cache is needed.*memory \((?P<kv>-?[\d.]+ GiB)
  cause: one request of {context} tokens needs {needed} of KV cache, and there is only {kv}
  fix: >-
    pass a smaller `--max-model-len[[ {fits}]]`, or give the cache more memory with
    `--gpu-memory-utilization` or `--kv-cache-memory-bytes`
  source: made on vLLM 0.32
  sample: >-
    ValueError: To serve at least one request with the model's max seq len (32768), (4.5 GiB KV
    cache is needed, which is larger than the available KV cache memory (4.01 GiB). Based on the
    available memory, the estimated maximum model length is 29216.
- code: crash.kv-cache
  order: 1020
  match: max seq len \((?P<context>\d+)\) is larger than the maximum number of tokens that can be stored in KV cache \((?P<fits>\d+)\)
  cause: the context is {context} tokens, and the KV cache holds only {fits}
  fix: >-
    pass `--max-model-len {fits}`, or raise `--gpu-memory-utilization` (on CPU,
    `VLLM_CPU_KVCACHE_SPACE`)
  source: https://github.com/vllm-project/vllm/issues/4588
  sample: >-
    ValueError: The model's max seq len (32768) is larger than the maximum number of tokens that
    can be stored in KV cache (16864).
- code: crash.kv-cache
  order: 1030
  match: No available memory for the cache blocks
  cause: the weights[[ ({weights})]] and the engine's working memory leave nothing for the KV cache[[ ({kv})]]
  fix: >-
    raise `--gpu-memory-utilization`[[ above {fraction}]], lower `--max-num-batched-tokens`, or use a
    quantised model or more memory. A shorter context alone seldom helps
  source: vLLM 0.35, v1/core/kv_cache_planning.py
  sample: "ValueError: No available memory for the cache blocks."
- code: crash.mamba-blocks
  order: 1040
  match: max_num_seqs \((?P<sequences>\d+)\) exceeds available Mamba cache blocks \((?P<blocks>\d+)\)
  cause: each of {sequences} sequences needs a block of recurrent state, and only {blocks} fit
  fix: pass `--max-num-seqs {blocks}` or fewer
  source: https://github.com/vllm-project/vllm/issues/49064
  sample: "ValueError: max_num_seqs (1024) exceeds available Mamba cache blocks (969)."
- code: crash.gpu-taken
  order: 1050
  match: Free memory on device.{0,12}\((?P<free_gib>[\d.]+)/(?P<total_gib>[\d.]+) GiB\) on startup is less than .*?\((?P<fraction>[\d.]+), (?P<needed>[\d.]+ GiB)
  cause: >-
    only {free_gib} of the GPU's {total_gib} GiB are free, and a fraction of {fraction} asks for
    {needed}: another process holds the rest
  fix: stop that process (`nvidia-smi` lists it), or lower `--gpu-memory-utilization` to below {free_gib}/{total_gib}
  source: https://github.com/vllm-project/vllm/issues/20305
  sample: >-
    ValueError: Free memory on device cuda:0 (12.5/23.5 GiB) on startup is less than desired GPU
    memory utilization (0.9, 21.15 GiB).
- code: crash.gpu-taken
  order: 1060
  match: Error in memory profiling
  cause: another process changed its use of the GPU while vLLM measured its own
  fix: start the processes that share the GPU one after another, or pass `--kv-cache-memory-bytes`
  source: vLLM 0.32, v1/worker/gpu_worker.py
  sample: "AssertionError: Error in memory profiling. Initial free memory 20.1 GiB"
- code: crash.gpu-memory
  order: 1070
  match: out of memory (?:occurred )?wh\w+ warming up .{0,40}with (?P<sequences>\d+) dummy requests
  cause: the GPU ran out of memory warming up {sequences} requests, after the KV cache[[ of {kv}]] had filled it
  fix: lower `--max-num-seqs` below {sequences}, or lower `--gpu-memory-utilization`[[ below {fraction}]]
  source: vLLM 0.32, v1/worker/gpu_model_runner.py
  sample: "RuntimeError: CUDA out of memory occurred when warming up sampler with 1024 dummy requests."
- code: crash.gpu-memory
  order: 1080
  match: &torch-out-of-memory (?:CUDA|HIP|XPU) out of memory|(?:Error|Exception).*(?:CUDA|HIP) (?:driver )?error:? out of memory
  after: kv
  cause: >-
    the GPU ran out of memory after the KV cache took {kv}[[: {needed} more was needed]][[, with
    {free} of {total} free]]
  fix: lower `--gpu-memory-utilization`[[ below {fraction}]], or lower `--max-num-seqs`
  source: https://github.com/lifenyan/inference-lab, a failed start of vLLM 0.25.1
  sample: |
    INFO 07-20 02:46:12 [gpu_worker.py:538] Available KV cache memory: 16.73 GiB
    torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 150.00 MiB.
- code: crash.gpu-memory
  order: 1090
  match: *torch-out-of-memory
  cause: >-
    the GPU ran out of memory[[: {needed} more was needed]][[, with {free} of {total} free]][[. The
    weights took {weights}]]
  fix: >-
    if the weights did not load, use a quantised model or more GPUs (`--tensor-parallel-size`). If
    they did, lower `--max-num-batched-tokens`, `--max-num-seqs` or `--gpu-memory-utilization`
  source: PyTorch's CUDA allocator
  sample: >-
    torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 896.00 MiB. GPU 0 has a total
    capacity of 22.03 GiB of which 411.12 MiB is free.
- code: crash.host-fraction
  order: 1130
  match: Available memory on node \d+ \((?P<free_gib>-?[\d.]+)/(?P<total_gib>[\d.]+) GiB\) on startup is less than desired CPU memory utilization \((?P<fraction>[\d.]+), (?P<needed>[\d.]+ GiB)
  cause: a fraction of {fraction} asks for {needed}, and only {free_gib} of {total_gib} GiB are free
  fix: lower `--gpu-memory-utilization`, which on CPU is a fraction of the host's memory, to below {free_gib}/{total_gib}
  source: vLLM 0.32, v1/worker/cpu_worker.py
  sample: >-
    ValueError: Available memory on node 0 (0.82/2.0 GiB) on startup is less than desired CPU memory
    utilization (0.92, 1.84 GiB).
- code: crash.host-fraction
  order: 1140
  match: Available memory on node \d+ \((?P<free_gib>-?[\d.]+)/(?P<total_gib>[\d.]+) GiB\) on kv cache allocation is less than requested memory for kv \((?P<needed_gib>-?[\d.]+)
  cause: the KV cache would take {needed_gib} GiB, and {free_gib} of {total_gib} GiB are free
  fix: set `--kv-cache-memory-bytes` or `VLLM_CPU_KVCACHE_SPACE` to less than is free, or raise the memory limit
  source: vLLM 0.35, v1/worker/cpu_worker.py
  sample: >-
    ValueError: Available memory on node 0 (4.2/6.0 GiB) on kv cache allocation is less than
    requested memory for kv (83.82 GiB).
- code: crash.shm
  order: 1150
  match: 'Insufficient space in /dev/shm.*?(?P<needed>\d+ MiB) required, (?P<free>\d+ MiB) free'
  cause: /dev/shm has {free} free, and vLLM needs {needed} for one of its queues
  fix: "mount `emptyDir: {medium: Memory}` at /dev/shm, or run the container with `--shm-size 1g`"
  source: made on vLLM 0.32
  sample: "RuntimeError: Insufficient space in /dev/shm: 160 MiB required, 64 MiB free."
