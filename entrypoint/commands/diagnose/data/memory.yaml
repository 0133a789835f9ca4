- code: crash.shm
  order: 1160
  match: Error while creating shared memory segment|failed to extend /dev/shm/nccl|/dev/shm.*No space left
  cause: /dev/shm is too small for the workers to communicate through it
  fix: "mount `emptyDir: {medium: Memory}` at /dev/shm, or run the container with `--shm-size 1g`"
  source: https://github.com/vllm-project/production-stack/issues/276
  sample: NCCL WARN Error while creating shared memory segment /dev/shm/nccl-Ab3xQ (size 9637888)
- code: crash.host-allocation
  order: 1170
  kind: broad
  match: DefaultCPUAllocator.*allocate (?P<bytes>\d+) bytes|\bMemoryError\b|std::bad_alloc|Cannot allocate memory
  cause: the host refused to allocate memory[[ ({bytes} bytes)]]
  fix: raise the memory limit and `ulimit -v`, or lower the context and the caches
  source: PyTorch's CPU allocator, Python and libstdc++
  sample: "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 8589934592 bytes."
