# Each of these ends the engine, and may itself follow from an earlier error, which then wins.

- code: crash.stopped
  kind: symptom
  match: 'KeyboardInterrupt: terminated'
  cause: the engine was told to stop while it was still loading, usually by a probe that gave up
  fix: add a `startupProbe` with a `failureThreshold` that outlasts the load
  source: https://github.com/vllm-project/vllm/issues/17386
  sample: "KeyboardInterrupt: terminated"
- code: crash.gpu-fault
  kind: symptom
  match: illegal memory access|device-side assert triggered|unspecified launch failure|CUDA error. (?:misaligned address|an illegal instruction)|ErrorDeviceLost
  cause: a GPU kernel faulted, which is a bug in the engine or the driver
  fix: try a newer engine. In vLLM, `--enforce-eager` or another `--attention-backend` often avoids it
  source: the CUDA runtime's errors 700, 710 and 719
  sample: "RuntimeError: CUDA error: an illegal memory access was encountered"
- code: crash.nccl
  kind: symptom
  match: NCCL error|nccl(?:System|Internal|UnhandledCuda)Error|Watchdog caught collective operation timeout
  cause: the GPUs' workers could not talk to each other
  fix: >-
    give /dev/shm 1 GiB or more, and start with `NCCL_DEBUG=WARN`, which logs the reason. Then try
    `NCCL_P2P_DISABLE=1`, or set `NCCL_SOCKET_IFNAME`
  source: https://github.com/vllm-project/vllm/issues/10626
  sample: "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)"
- code: crash.worker-timeout
  kind: symptom
  match: RPC call to (?P<call>\w+) timed out|Engine iteration timed out
  cause: a worker stopped answering[[ ({call})]]
  fix: look for a throttled CPU or a hung GPU. If it is only slow, raise `VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS`
  source: vLLM 0.32, v1/executor/multiproc_executor.py
  sample: "TimeoutError: RPC call to execute_model timed out."
- code: crash.cpu-instructions
  kind: symptom
  match: Illegal instruction|SIGILL|(?:exit ?code:? |exited with code |Failed core proc.*. )(?:-4|132)\b
  cause: the engine was built for instructions that this CPU lacks
  fix: use a build for this CPU, or have the hypervisor pass the host's CPU model through
  source: https://github.com/vllm-project/vllm/issues/18660
  sample: Illegal instruction (core dumped)
- code: crash.bus-error
  kind: symptom
  match: Bus error|SIGBUS|(?:exit ?code:? |exited with code |Failed core proc.*. )(?:-7|135)\b
  cause: a mapped file had no page to give; /dev/shm is full, or the model's file changed or went away
  fix: enlarge /dev/shm, and never overwrite a model that is being served
  source: Linux's SIGBUS
  sample: "Fatal Python error: Bus error"
- code: crash.segfault
  kind: symptom
  match: Segmentation fault|Segfault encountered|SIGSEGV|(?:exit ?code:? |exited with code |Failed core proc.*. )(?:-11|139)\b
  cause: the engine crashed in native code, with no error before it
  fix: try a newer engine. In a virtual machine, check that the CPU model shows AVX
  source: https://github.com/vllm-project/vllm/issues/52885
  sample: Segmentation fault (core dumped)
- code: crash.assertion
  kind: symptom
  match: (?P<check>GGML_ASSERT\(.*\)) failed
  cause: llama.cpp's own check failed, {check}
  fix: try a newer build, and search llama.cpp's issues for that check
  source: ggml's GGML_ASSERT
  sample: "ggml/src/ggml.c:1689: GGML_ASSERT(ctx->mem_buffer != NULL) failed"
- code: crash.worker-killed
  kind: symptom
  may_be_oom_kill: true
  match: "[Pp]roc .*died unexpectedly|died, exit code: -9|Failed core proc.*: -9"
  cause: one of the engine's processes died without a word; most often the kernel killed it for lack of memory
  fix: &more-memory >-
    if the container was OOMKilled, or the node's kernel log shows a kill, raise the memory limit, or
    lower the context and the caches
  source: made on vLLM 0.32
  sample: ERROR 01-05 10:00:00 [multiproc_executor.py:406] Worker proc VllmWorker-0 died unexpectedly
- code: crash.killed
  kind: symptom
  may_be_oom_kill: true
  match: (?:^|\d+ )Killed(?:$|\s\s)|OOMKilled|Out of memory. Killed process|(?:exited with code|[Ee]xit [Cc]ode:?) +137\b
  cause: the engine got SIGKILL; most often that is the kernel's, for lack of memory
  fix: *more-memory
  source: a shell, Compose and the kubelet
  sample: Killed
