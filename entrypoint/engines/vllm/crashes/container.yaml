- code: crash.address
  order: 5030
  kind: broad
  match: Cannot assign requested address|Unable to find (?:address|interface) for
  cause: the engine was told to use an address or an interface that this container lacks
  fix: pass `--host 0.0.0.0`, and check `VLLM_HOST_IP` and `GLOO_SOCKET_IFNAME`
  source: Linux's EADDRNOTAVAIL, and Gloo
  sample: "OSError: [Errno 99] Cannot assign requested address"
- code: crash.cpu-binding
  order: 5100
  match: (?:sched_setaffinity|numa_migrate_pages) failed|Error.*(?:sched_setaffinity|numa_migrate_pages)
  kind: broad
  cause: vLLM is not allowed to bind its threads or memory as `VLLM_CPU_OMP_THREADS_BIND` asks
  fix: unset it, or list only CPUs that this container has
  source: https://github.com/vllm-project/vllm/issues/10556
  sample: "RuntimeError: numa_migrate_pages failed. errno: 1"
- code: crash.no-compiler
  order: 5110
  match: Failed to find C compiler|No working C\+\+ compiler found|InvalidCxxCompiler|Python\.h. No such file
  cause: >-
    torch and Triton compile code at the start, and the image lacks a compiler or Python's headers
  fix: install gcc, g++ and python3-dev in the image. On CPU, `--enforce-eager` needs none of them
  source: https://github.com/vllm-project/vllm/issues/15329
  sample: "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."
- code: crash.no-compiler
  order: 5120
  kind: broad
  match: Command '\['\S*(?:gcc|g\+\+|/cc)'.*returned non-zero
  cause: >-
    the C compiler failed on one of Triton's stubs; the compiler's own error is just above this line
  fix: install python3-dev in the image, and check that libcuda.so can be linked
  source: Python's subprocess, under Triton
  sample: "subprocess.CalledProcessError: Command '['/usr/bin/gcc', 'main.c']' returned non-zero exit status 1."
- code: crash.packages
  order: 5150
  kind: broad
  match: "undefined symbol: |operator \\S+ does not exist|'_OpNamespace' '\\w+' object has no attribute|ImportError: cannot import name|numpy.dtype size changed|is already used by a Transformers config"
  cause: the image's packages are not compatible with each other
  fix: use the official image, or reinstall vLLM with the torch and Transformers that it pins
  source: glibc's loader, PyTorch and Transformers
  sample: "ImportError: vllm/_C.abi3.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"
- code: crash.start-timeout
  order: 5180
  kind: broad
  may_end_hang: true
  match: Timed out waiting for engine(?:.*Waited (?P<seconds>\d+)s)?
  cause: the engine was still loading when vLLM stopped waiting[[, after {seconds} s]]
  fix: raise `VLLM_ENGINE_READY_TIMEOUT_S`, or put the model on faster storage
  source: vLLM 0.35, v1/engine/core_client.py
  sample: "TimeoutError: Timed out waiting for engine core processes to start. Waited 600s"
- code: crash.peers
  order: 5190
  kind: broad
  match: Timed out after \d+ seconds waiting for clients|client socket has timed out|Did not receive response from front-end|DistNetworkError
  cause: the other nodes or ranks did not connect
  fix: read their logs, and check `--master-addr`, `--nnodes` and the network between the pods
  source: PyTorch's TCPStore
  sample: "torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 1/2 clients joined."
