- code: crash.port-taken
  match: "couldn't bind HTTP server socket(?:, hostname: (?P<host>\\S*), port: (?P<port>\\d+))?"
  cause: llama-server cannot listen[[ on {host}:{port}]]; the port is taken, or the address is not this container's
  fix: choose another `--port`, or pass `--host 0.0.0.0`
  source: made on llama-server 11669
  sample: "main: couldn't bind HTTP server socket, hostname: 127.0.0.1, port: 8080"
- code: crash.port-taken
  match: '[Aa]ddress already in use|EADDRINUSE'
  cause: a port that the engine needs is taken
  fix: choose another `--port`, or stop what holds it. A pod's containers share their ports, and with `hostNetwork` the node's
  source: made on vLLM 0.32
  sample: "OSError: [Errno 98] Address already in use"
- code: crash.address
  kind: broad
  match: Cannot assign requested address|Unable to find (?:address|interface) for
  cause: the engine was told to use an address or an interface that this container lacks
  fix: pass `--host 0.0.0.0`, and check `VLLM_HOST_IP` and `GLOO_SOCKET_IFNAME`
  source: Linux's EADDRNOTAVAIL, and Gloo
  sample: "OSError: [Errno 99] Cannot assign requested address"
- code: crash.nameless-user
  match: 'getpwuid\(\): uid not found: (?P<uid>\d+)|No username set in the environment'
  cause: the UID[[ {uid}]] has no name in /etc/passwd, and torch asks for one
  fix: set `USER` to any name, and `HOME` to a writable folder
  source: https://github.com/llm-d/llm-d-benchmark/pull/1573
  sample: "KeyError: 'getpwuid(): uid not found: 1002700000'"
- code: crash.not-writable
  kind: broad
  match: "(?:Permission denied|Read-only file system): '(?P<path>[^']*/\\.[^']*)'|Read-only file system: '(?P<other>[^']*)'|No usable temporary directory"
  cause: the engine cannot write its files[[ to {path}]][[ to {other}]]
  fix: set `HOME` to a writable volume, and mount one at /tmp
  source: https://github.com/llm-d/llm-d/issues/1430
  sample: "PermissionError: [Errno 13] Permission denied: '/.triton'"
- code: crash.denied
  kind: broad
  match: "Permission denied: '(?P<path>[^']*)'"
  cause: the container's user may not use {path}
  fix: give its UID or group 0 access, such as with the pod's `fsGroup`
  source: https://github.com/llm-d/llm-d/issues/485
  sample: "PermissionError: [Errno 13] Permission denied: '/data/hub'"
- code: crash.disk-full
  kind: broad
  match: No space left on device|Disk quota exceeded
  cause: a volume is full
  fix: enlarge the volume that holds the model's cache, `HOME` or /tmp; or else /dev/shm
  source: Linux's ENOSPC
  sample: "OSError: [Errno 28] No space left on device"
- code: crash.threads
  match: can't start new thread|pthread_create.*(?:failed|Resource temporarily)|Thread creation failed|thread.*Resource temporarily unavailable
  cause: the engine may start no more threads
  fix: raise the limit on PIDs (`--pids-limit`, the kubelet's `podPidsLimit`), or set `OMP_NUM_THREADS` to the CPU limit
  source: https://github.com/vllm-project/vllm/issues/6295
  sample: "RuntimeError: can't start new thread"
- code: crash.open-files
  kind: broad
  match: Too many open files
  cause: the engine may open no more files or sockets
  fix: raise the limit, such as with `--ulimit nofile=65536`
  source: Linux's EMFILE
  sample: "OSError: [Errno 24] Too many open files"
- code: crash.cpu-binding
  match: (?:sched_setaffinity|numa_migrate_pages) failed|Error.*(?:sched_setaffinity|numa_migrate_pages)
  kind: broad
  cause: vLLM may not bind its threads or memory as `VLLM_CPU_OMP_THREADS_BIND` asks
  fix: unset it, or list only CPUs that this container has
  source: https://github.com/vllm-project/vllm/issues/10556
  sample: "RuntimeError: numa_migrate_pages failed. errno: 1"
- code: crash.no-compiler
  match: Failed to find C compiler|No working C\+\+ compiler found|InvalidCxxCompiler|Python\.h. No such file
  cause: torch and Triton compile at the start, and the image lacks a compiler or Python's headers
  fix: install gcc, g++ and python3-dev in the image. On CPU, `--enforce-eager` needs none
  source: https://github.com/vllm-project/vllm/issues/15329
  sample: "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."
- code: crash.no-compiler
  kind: broad
  match: Command '\['\S*(?:gcc|g\+\+|/cc)'.*returned non-zero
  cause: the C compiler failed on a stub of Triton's; its own error is just above this line
  fix: install python3-dev in the image, and check that libcuda.so can be linked
  source: Python's subprocess, under Triton
  sample: "subprocess.CalledProcessError: Command '['/usr/bin/gcc', 'main.c']' returned non-zero exit status 1."
- code: crash.library
  match: 'error while loading shared libraries: (?P<library>[^:\s]+)|version `(?P<version>(?:GLIBC|CXXABI)[\w.]+)'' not found'
  cause: the engine needs [[{library}]][[{version}]], which the image lacks
  fix: &add-library install it, or add its folder to `LD_LIBRARY_PATH`, or use the engine's own image
  source: glibc's loader
  sample: "llama-server: error while loading shared libraries: libgomp.so.1: cannot open shared object file"
- code: crash.library
  kind: broad
  match: 'Error: (?P<library>\S+): cannot open shared object file'
  cause: the engine needs {library}, which the image lacks
  fix: *add-library
  source: glibc's loader, through Python
  sample: "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory"
- code: crash.packages
  kind: broad
  match: "undefined symbol: |operator \\S+ does not exist|'_OpNamespace' '\\w+' object has no attribute|ImportError: cannot import name|numpy.dtype size changed|is already used by a Transformers config"
  cause: the image's packages were not made for each other
  fix: use the official image, or install vLLM anew with the torch and Transformers that it pins
  source: glibc's loader, PyTorch and Transformers
  sample: "ImportError: vllm/_C.abi3.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"
- code: crash.module-missing
  kind: broad
  match: "ModuleNotFoundError: No module named '(?P<module>[^']+)'"
  cause: the Python module {module} is not installed
  fix: install its package in the image
  source: Python
  sample: "ModuleNotFoundError: No module named 'timm'"
- code: crash.wrong-platform
  match: exec format error
  cause: the image was built for another CPU architecture
  fix: pull or build it for the node's, with `--platform`
  source: runc
  sample: "exec /app/llama-server: exec format error"
- code: crash.start-timeout
  kind: broad
  match: Timed out waiting for engine(?:.*Waited (?P<seconds>\d+)s)?
  cause: the engine was still loading when vLLM stopped waiting[[, after {seconds} s]]
  fix: raise `VLLM_ENGINE_READY_TIMEOUT_S`, or put the model on faster storage
  source: vLLM 0.35, v1/engine/core_client.py
  sample: "TimeoutError: Timed out waiting for engine core processes to start. Waited 600s"
- code: crash.peers
  kind: broad
  match: Timed out after \d+ seconds waiting for clients|client socket has timed out|Did not receive response from front-end|DistNetworkError
  cause: the other nodes or ranks did not arrive
  fix: read their logs, and check `--master-addr`, `--nnodes` and the network between the pods
  source: PyTorch's TCPStore
  sample: "torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 1/2 clients joined."
