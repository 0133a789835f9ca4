# These lines show how far a start of vLLM has got. entrypoint/commands/diagnose/data/landmarks.yaml
# explains the keys.

marks:
  begins:
    - vLLM API server version
    - "non-default args:"
  advances:
    - Resolved architecture
    - LLM engine (v
    - Starting to load model
    - Loading weights took
    - Model loading took
    - "init engine (profile"
  ready:
    - Available routes are
  serves:
    - Avg prompt throughput
  stops:
    - "[shutdown] API server"
    - Shutting down FastAPI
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

wait_phrases: ["% Completed", nccl, broadcast block, No available block, Starting to load model,
  weights format, "Waiting for ", placement group, head node address, distributed_init_method,
  Ray cluster, connect to GCS, client socket]

headers:
  - '\b(DEBUG|INFO|WARNING|ERROR|CRITICAL) (?:\d\d-\d\d [\d:.]+ (?:\[?[\w/.-]+:\d+\] ?)?|\[[\w/.-]+:\d+\] ?)'

echoes:
  - See (?:root cause|stack trace)
  - (?:EngineCore|WorkerProc|Engine process) (?:failed|encountered|hit|initialization failed)
  - Engine(?:Dead|Generate)Error|MQLLMEngine is already dead|Engine background task failed
  - 'RuntimeError: (?:cancelled|Executor failed|Worker failed with error)'
  - AsyncLLM output_handler failed|Error in (?:chat )?completion|Exception in worker
  - Dumping (?:input data|scheduler)|Error executing method|Got fatal signal
  - Error in inspecting model|Error raised in subprocess|failed to be inspected|models\.registry'\]' returned

harmless:
  - Error retrieving (?:safetensors|file list).*retrying
  - Failed to import (?:from|Triton kernels)|Cannot use FA version

chatter:
  - '\[shutdown\]|Parent process exited'

resumes:
  - '\d% Completed|Time spent downloading weights|found in remote'

requests:
  - '^(?:Received request|Generated response) \S+|^Request \S+ details: '

figures:
  - 'Available KV cache memory: (?P<kv>-?[\d.]+ GiB)'
  - Model loading took (?P<weights>[\d.]+ ?Gi?B)
  - Loading model weights took (?P<weights>[\d.]+ ?Gi?B)
  - gpu_memory_utilization'?[:=] ?(?P<fraction>[\d.]+)
  - Using max model len (?P<context>\d+)
  - estimated maximum model length is (?P<fits>\d+)
  - Tried to allocate (?P<needed>[\d.]+ [KMG]iB)
  - total capacit?y of (?P<total>[\d.]+ [MG]iB) of which (?P<free>[\d.]+ [KMG]iB) is free
  - Directly load (?:AOT compilation|the compiled graph)(?P<compile_cache>.)

memory_parts:
  weights: serve a smaller or a quantised model
  KV cache: lower `--kv-cache-memory-bytes` or `VLLM_CPU_KVCACHE_SPACE`
  processes: run fewer workers, or pass `--enforce-eager`
  adapters: lower `--max-cpu-loras`
  compute: lower `--max-num-batched-tokens` and `--max-num-seqs`
  encoder: lower `--limit-mm-per-prompt`
  media cache: lower `--mm-processor-cache-gb`
  logprobs: lower `--max-num-batched-tokens`

hints:
  - match: 'torch[/.]_(?:dynamo|inductor)|vllm/compilation/(?:backends|compiler_interface)'
    fix: it came from the compiler, so try `--enforce-eager`, an empty compile cache, or a newer vLLM
  - match: '(?:model_loader/\w+|model_executor/parameter)\.py\n(?:.*\n)*(?:Key|Assertion|Index|Runtime)Error'
    fix: >-
      it came while the weights loaded, so check that config.json describes them, and then try a
      newer vLLM or a lower `--tensor-parallel-size`
