# Each of these errors ends the engine. It may follow from an earlier error, which is then reported
# instead.

- code: crash.gpu-fault
  order: 6020
  kind: symptom
  match: illegal memory access|device-side assert triggered|unspecified launch failure|CUDA error. (?:misaligned address|an illegal instruction)|ErrorDeviceLost
  cause: a GPU kernel faulted, which is a bug in the engine or the driver
  fix: try a newer engine. In vLLM, `--enforce-eager` or another `--attention-backend` often avoids it
  source: the CUDA runtime's errors 700, 710 and 719
  sample: "RuntimeError: CUDA error: an illegal memory access was encountered"
- code: crash.gpu-error
  order: 6035
  kind: symptom
  match: '^(?:[\w.]+Error: )?(?P<api>CUDA|ROCm|HIP) error: (?P<reason>.+)'
  cause: "a {api} call failed: {reason}"
  fix: >-
    check that the driver and the image suit this GPU, and that the GPU has memory to spare. Then
    try a newer engine
  source: https://github.com/ggml-org/llama.cpp/issues/28251
  sample: "CUDA error: the requested functionality is not supported"
- code: crash.nccl
  order: 6030
  kind: symptom
  match: NCCL error|nccl(?:System|Internal|UnhandledCuda)Error|Watchdog caught collective operation timeout
  cause: the GPUs' workers could not talk to each other
  fix: >-
    give /dev/shm 1 GiB or more, and start with `NCCL_DEBUG=WARN`, which logs the reason. Then try
    `NCCL_P2P_DISABLE=1`, or set `NCCL_SOCKET_IFNAME`
  source: https://github.com/vllm-project/vllm/issues/10626
  sample: "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)"
- code: crash.cpu-instructions
  order: 6050
  kind: symptom
  match: Illegal instruction|SIGILL|(?:exit ?code:? |exited with code |Failed core proc.*. )(?:-4|132)\b
  cause: the engine was built for instructions that this CPU lacks
  fix: use a build for this CPU, or have the hypervisor pass the host's CPU model through
  source: https://github.com/vllm-project/vllm/issues/18660
  sample: Illegal instruction (core dumped)
- code: crash.bus-error
  order: 6060
  kind: symptom
  match: Bus error|SIGBUS|(?:exit ?code:? |exited with code |Failed core proc.*. )(?:-7|135)\b
  cause: >-
    a page of a memory-mapped file could not be read; /dev/shm is full, or the model's file was
    changed or removed
  fix: enlarge /dev/shm, and never overwrite a model that is being served
  source: Linux's SIGBUS
  sample: "Fatal Python error: Bus error"
- code: crash.segfault
  order: 6070
  kind: symptom
  match: Segmentation fault|Segfault encountered|SIGSEGV|(?:exit ?code:? |exited with code |Failed core proc.*. )(?:-11|139)\b
  cause: the engine crashed in native code, with no error before it
  fix: try a newer engine. In a virtual machine, check that the CPU model shows AVX
  source: https://github.com/vllm-project/vllm/issues/52885
  sample: Segmentation fault (core dumped)
- code: crash.killed
  order: 6100
  kind: symptom
  may_be_oom_kill: true
  may_end_hang: true
  match: (?:^|\d+ )Killed(?:$|\s\s)|OOMKilled|Out of memory. Killed process|(?:exited with code|[Ee]xit [Cc]ode:?) +137\b
  cause: the engine got SIGKILL, which most often comes from the kernel for lack of memory
  fix: >-
    if the container was OOMKilled, or the node's kernel log shows a kill, raise the memory limit, or
    lower the context and the caches
  source: a shell, Compose and the kubelet
  sample: Killed
