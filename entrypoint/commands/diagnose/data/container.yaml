- code: crash.port-taken
  order: 5020
  match: '[Aa]ddress already in use|EADDRINUSE'
  cause: a port that the engine needs is taken
  fix: >-
    choose another `--port`, or stop the process that holds it. A pod's containers share their
    ports, and with `hostNetwork` they share the node's
  source: made on vLLM 0.32
  sample: "OSError: [Errno 98] Address already in use"
- code: crash.nameless-user
  order: 5040
  match: 'getpwuid\(\): uid not found: (?P<uid>\d+)|No username set in the environment'
  cause: the UID[[ {uid}]] has no name in /etc/passwd, and torch looks one up
  fix: set `USER` to any name, and `HOME` to a writable folder
  source: https://github.com/llm-d/llm-d-benchmark/pull/1573
  sample: "KeyError: 'getpwuid(): uid not found: 1002700000'"
- code: crash.not-writable
  order: 5050
  kind: broad
  match: "(?:Permission denied|Read-only file system): '(?P<path>[^']*/\\.[^']*)'|Read-only file system: '(?P<other>[^']*)'|No usable temporary directory"
  cause: the engine cannot write its files[[ to {path}]][[ to {other}]]
  fix: set `HOME` to a writable volume, and mount one at /tmp
  source: https://github.com/llm-d/llm-d/issues/1430
  sample: "PermissionError: [Errno 13] Permission denied: '/.triton'"
- code: crash.denied
  order: 5060
  kind: broad
  match: "Permission denied: '(?P<path>[^']*)'"
  cause: the container's user is denied access to {path}
  fix: give its UID or group 0 access to that path, for example with the pod's `fsGroup`
  source: https://github.com/llm-d/llm-d/issues/485
  sample: "PermissionError: [Errno 13] Permission denied: '/data/hub'"
- code: crash.disk-full
  order: 5070
  kind: broad
  match: No space left on device|Disk quota exceeded
  cause: a volume is full
  fix: >-
    enlarge the volume that holds the model's cache, `HOME` or /tmp. If none of those is full,
    enlarge /dev/shm
  source: Linux's ENOSPC
  sample: "OSError: [Errno 28] No space left on device"
- code: crash.threads
  order: 5080
  match: can't start new thread|pthread_create.*(?:failed|Resource temporarily)|Thread creation failed|thread.*Resource temporarily unavailable
  cause: the engine is not allowed to start more threads
  fix: raise the limit on PIDs (`--pids-limit`, the kubelet's `podPidsLimit`), or set `OMP_NUM_THREADS` to the CPU limit
  source: https://github.com/vllm-project/vllm/issues/6295
  sample: "RuntimeError: can't start new thread"
- code: crash.open-files
  order: 5090
  kind: broad
  match: Too many open files
  cause: the engine is not allowed to open more files or sockets
  fix: raise the limit, for example with `--ulimit nofile=65536`
  source: Linux's EMFILE
  sample: "OSError: [Errno 24] Too many open files"
- code: crash.library
  order: 5130
  match: 'error while loading shared libraries: (?P<library>[^:\s]+)|version `(?P<version>(?:GLIBC|CXXABI)[\w.]+)'' not found'
  cause: the engine needs [[{library}]][[{version}]], which the image lacks
  fix: &add-library install it, or add its folder to `LD_LIBRARY_PATH`, or use the engine's own image
  source: glibc's loader
  sample: "llama-server: error while loading shared libraries: libgomp.so.1: cannot open shared object file"
- code: crash.library
  order: 5140
  kind: broad
  match: 'Error: (?P<library>\S+): cannot open shared object file'
  cause: the engine needs {library}, which the image lacks
  fix: *add-library
  source: glibc's loader, through Python
  sample: "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory"
- code: crash.noexec
  order: 5142
  match: '(?P<library>[^\s''"(]+): failed to map segment from shared object'
  cause: >-
    {library} cannot be loaded, most often because its folder is on a `noexec` mount
  fix: >-
    mount that folder with `exec`, as in `--tmpfs /tmp:exec`, or name another volume in
    `PREFLIGHT_CACHE`. If it is not `noexec`, raise `ulimit -v`
  source: glibc's loader
  sample: "ImportError: /tmp/triton/cuda_utils.so: failed to map segment from shared object"
- code: crash.bytecode
  order: 5144
  match: 'Error: (?:marshal data too short|bad marshal data|EOF read where (?:object|not) expected)'
  cause: a file of cached Python bytecode is cut short or damaged
  fix: >-
    delete the `__pycache__` folders, or the folder that `PYTHONPYCACHEPREFIX` names, and check that
    its volume is not full. If the file is part of the image, pull the image again
  source: CPython, Python/marshal.c
  sample: "EOFError: marshal data too short"
- code: crash.module-missing
  order: 5160
  kind: broad
  match: "ModuleNotFoundError: No module named '(?P<module>[^']+)'"
  cause: the Python module {module} is not installed
  fix: install its package in the image
  source: Python
  sample: "ModuleNotFoundError: No module named 'timm'"
- code: crash.wrong-platform
  order: 5170
  match: exec format error
  cause: the image was built for another CPU architecture
  fix: pull or build it for the node's architecture, with `--platform`
  source: runc
  sample: "exec /app/llama-server: exec format error"
