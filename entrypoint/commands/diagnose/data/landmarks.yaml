# What is not a crash's signature, and yet tells where a start stands.

# Plain text, anywhere in a line.
marks:
  begins:
    - "[preflight] exec:"
    - vLLM API server version
    - "non-default args:"
    - "llama_server: initializing"
    - "system_info: n_threads"
  advances:
    - Resolved architecture
    - LLM engine (v
    - Starting to load model
    - Loading weights took
    - Model loading took
    - "init engine (profile"
    - "load_model: loading model"
    - "load_model: initializing"
    - warming up the model
    - model buffer size
  ready:
    - Application startup complete
    - Available routes are
    - Uvicorn running on
    - server is listening on http
    - ": listening on "
    - starting the main loop
  serves:
    - '" 200 OK'
    - '" 400 Bad Request'
    - '" 401 Unauthorized'
    - '" 404 Not Found'
    - Avg prompt throughput
    - all slots are idle
    - stop processing
  stops:
    - "[shutdown] API server"
    - Shutting down FastAPI
    - cleaning up before exit
  # The traceback that follows is the fatal one.
  announces:
    - EngineCore failed to start
    - EngineCore encountered a fatal error
    - EngineCore hit an exception
    - WorkerProc failed to start
    - WorkerProc hit an exception
    - Exception in worker
    - Error executing method
  fatal:
    - Engine core initialization failed
    - EngineDeadError
    - AsyncEngineDeadError
    - MQLLMEngine is already dead
    - Engine process failed to start
    - Engine background task failed
    - Got fatal signal from worker
    - Application startup failed
    - exiting due to
    - terminate called
    - Fatal Python error
    - "[preflight] ERROR crash."

# A line with no level is tried against the signatures only if it has one of these, in any case.
trouble: [error, fail, exception, fatal, cannot, "can't", "couldn't", "could not", unable, invalid,
  unknown, "not ", "no ", requires, assert, abort, kill, fault, illegal, insufficient, terminat,
  exit, interrupt, "what()", died, panic, denied]

# The rest are regular expressions.

# These only repeat that something failed.
echoes:
  - See (?:root cause|stack trace)
  - (?:EngineCore|WorkerProc|Engine process) (?:failed|encountered|hit|initialization failed)
  - Engine(?:Dead|Generate)Error|MQLLMEngine is already dead|Engine background task failed
  - 'RuntimeError: (?:cancelled|Executor failed|Worker failed with error)'
  - CancelledError|BrokenPipeError|EOFError|ConnectionResetError|ZMQError
  - AsyncLLM output_handler failed|Error in (?:chat )?completion|Exception in (?:ASGI|worker)
  - Dumping (?:input data|scheduler)|Error executing method|Got fatal signal
  - Error in inspecting model|Error raised in subprocess|failed to be inspected|models\.registry'\]' returned
  - Connection (?:closed|reset) by peer
  - failed to (?:load model|create.context)(?! from \S+\.gguf\. )
  - error while trying to fit params|exiting due to|terminate called|Application startup failed
  - '^KeyboardInterrupt$'

# These look like errors and are none, or are only a traceback's furniture.
harmless:
  - ^Traceback \(most|^During handling of|^The above exception|^Exception ignored|^Process \S+:$
  - Error retrieving (?:safetensors|file list).*retrying
  - Failed to import (?:from|Triton kernels)|Cannot use FA version
  - Unable to register cu\w+ factory|^numa_\w+ failed|get_mempolicy|set_mempolicy
  - failed to fit params|failed to mlock|failed to find ggml_backend|exited with code 0
  - is normal during memory fitting
  - ^(?:print_info|llama_model_loader):\s+(?:- |\S+ +=)
  - destroy_process_group|leaked (?:semaphore|shared_memory)

# Numbers that a signature's text may use, from any line of the same start.
figures:
  - 'Available KV cache memory: (?P<kv>-?[\d.]+ GiB)'
  - Model loading took (?P<weights>[\d.]+ ?Gi?B)
  - Loading model weights took (?P<weights>[\d.]+ ?Gi?B)
  - gpu_memory_utilization'?[:=] ?(?P<fraction>[\d.]+)
  - Using max model len (?P<context>\d+)
  - estimated maximum model length is (?P<fits>\d+)
  - Tried to allocate (?P<needed>[\d.]+ [KMG]iB)
  - total capacit?y of (?P<total>[\d.]+ [MG]iB) of which (?P<free>[\d.]+ [KMG]iB) is free
  - n_ctx += (?P<context>\d+)
  - n_ctx_(?:per_)?seq \((?P<context>\d+)\)
  - offloaded (?P<offloaded>\d+)/\d+ layers
  - Directly load (?:AOT compilation|the compiled graph)(?P<compile_cache>.)
