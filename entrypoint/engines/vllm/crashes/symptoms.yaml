# Each of these errors ends the engine. It may follow from an earlier error, which is then reported
# instead.

- code: crash.stopped
  order: 6010
  kind: symptom
  may_end_hang: true
  match: 'KeyboardInterrupt: terminated'
  cause: the engine was told to stop while it was still loading, usually by a probe that gave up
  fix: add a `startupProbe` whose `failureThreshold` allows more time than the load takes
  source: https://github.com/vllm-project/vllm/issues/17386
  sample: "KeyboardInterrupt: terminated"
- code: crash.worker-timeout
  order: 6040
  kind: symptom
  match: RPC call to (?P<call>\w+) timed out|Engine iteration timed out
  cause: a worker stopped answering[[ ({call})]]
  fix: look for a throttled CPU or a hung GPU. If it is only slow, raise `VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS`
  source: vLLM 0.32, v1/executor/multiproc_executor.py
  sample: "TimeoutError: RPC call to execute_model timed out."
- code: crash.worker-killed
  order: 6090
  kind: symptom
  may_be_oom_kill: true
  match: "[Pp]roc .*died unexpectedly|died, exit code: -9|Failed core proc.*: -9"
  cause: >-
    one of the engine's processes died without logging an error; most often the kernel killed it for
    lack of memory
  fix: >-
    if the container was OOMKilled, or the node's kernel log shows a kill, raise the memory limit, or
    lower the context and the caches
  source: made on vLLM 0.32
  sample: ERROR 01-05 10:00:00 [multiproc_executor.py:406] Worker proc VllmWorker-0 died unexpectedly
