# The log of a start that hangs may end with one of these lines. Each cause follows the words "the
# log ends while", and each fix follows "if it gets no further".

- code: crash.hang-nccl
  order: 7010
  kind: wait
  match: vLLM is using nccl==|Found nccl from|ncclCommInitRank.* Init START
  cause: NCCL connects the GPUs, which hangs where peer access is granted but carries no data
  fix: >-
    set `NCCL_P2P_DISABLE=1`. If that starts, check the host's IOMMU and ACS settings. Over several
    nodes, check `NCCL_SOCKET_IFNAME`
  source: https://github.com/vllm-project/vllm/issues/8058
  sample: "INFO 08-31 09:50:46 [pynccl.py:63] vLLM is using nccl==2.27.3"
# In 73 logs of starts that served, this notice came at most 3 times.
- code: crash.hang-workers
  order: 7020
  kind: wait
  times: 4
  match: No available (?:shared memory broadcast )?block found in \d+ second
  cause: >-
    vLLM reports each minute that its workers do not answer. They may be compiling, or waiting for
    the lock on a kernel's build
  fix: >-
    look for a running compiler. If there is none, delete the `.lock` files in ~/.cache/flashinfer,
    and give each pod a cache of its own. Then try `--disable-custom-all-reduce`,
    `NCCL_P2P_DISABLE=1` and `--enforce-eager`
  source: https://github.com/vllm-project/vllm/issues/27313
  sample: |-
    INFO 10-22 09:40:49 [shm_broadcast.py:466] No available shared memory broadcast block found in 60 seconds.
    INFO 10-22 09:41:49 [shm_broadcast.py:466] No available shared memory broadcast block found in 60 seconds.
    INFO 10-22 09:42:49 [shm_broadcast.py:466] No available shared memory broadcast block found in 60 seconds.
    INFO 10-22 09:43:49 [shm_broadcast.py:466] No available shared memory broadcast block found in 60 seconds.
- code: crash.hang-peers
  order: 7110
  kind: wait
  match: 'Waiting for creating a placement group(?: of specs for (?P<seconds>\d+) seconds)?|Creating a new placement group'
  cause: vLLM waits for Ray to place its workers[[, after {seconds} s]]
  fix: >-
    check in `ray status` that every node has joined with free GPUs, and set `VLLM_HOST_IP` to the
    address by which Ray knows each node
  source: https://github.com/vllm-project/aibrix/issues/927
  sample: "INFO 04-01 02:47:00 [ray_utils.py:214] Waiting for creating a placement group of specs for 70 seconds."
- code: crash.hang-peers
  order: 7120
  kind: wait
  match: 'Connecting to existing Ray cluster at address: (?P<address>\S+?)\.*$|(?:Failed|Unable) to connect to GCS'
  cause: vLLM waits for Ray's head[[ at {address}]]
  fix: check that the head is running, and that this pod can reach the address in `RAY_ADDRESS`
  source: Ray, _private/worker.py
  sample: "INFO worker.py:1654 -- Connecting to existing Ray cluster at address: 10.0.0.1:6379..."
- code: crash.hang-peers
  order: 7130
  kind: wait
  match: Waiting for \d+ local, (?P<engines>[1-9]\d*) remote core engine proc\(s\) to connect|Waiting for init message from front-end|in headless mode, with head node address
  cause: vLLM waits for its other data-parallel processes[[ ({engines} on other nodes)]]
  fix: >-
    check that every node has started, with the same `--data-parallel-address` and
    `--data-parallel-rpc-port`, and that they can reach that port
  source: vLLM 0.36, v1/engine/utils.py
  sample: "DEBUG 08-09 20:55:10 [utils.py:1262] Waiting for 0 local, 2 remote core engine proc(s) to connect."
- code: crash.hang-peers
  order: 7140
  kind: wait
  match: world_size=(?P<ranks>[2-9]|\d\d+) .*distributed_init_method=(?P<address>\S+)|headless multiproc executor, with head node address|client socket has (?:failed to connect|timed out)
  cause: vLLM waits for its other ranks to join[[ ({ranks} in all, at {address})]]
  fix: >-
    read the other ranks' logs. Over several nodes, check that each has started, and check
    `--master-addr`, `--nnodes`, `GLOO_SOCKET_IFNAME` and the network between the pods
  source: vLLM 0.36, distributed/parallel_state.py
  sample: "INFO 08-09 21:13:57 [parallel_state.py:1607] world_size=2 rank=0 local_rank=0 distributed_init_method=tcp://10.0.0.1:29501 backend=nccl"
# vLLM logs nothing of a download until it has finished, so a hub's id is the only sign of one.
- code: crash.hang-download
  order: 7220
  kind: wait
  lasts: true
  match: Starting to load model (?P<model>\w[\w.-]*/[\w.-]+?)\.\.\.|Using model weights format
  cause: vLLM fetches the weights[[ of {model}]], and it logs nothing while it downloads them
  fix: >-
    see whether the hub's cache grows. If not, check the network, any proxy and the locks in the
    cache's `.locks`, and try `HF_HUB_DISABLE_XET=1`. Or download the model beforehand, and mount it
  source: vLLM 0.36, model_executor/model_loader/weight_utils.py
  sample: "INFO 01-05 10:00:00 [gpu_model_runner.py:2602] Starting to load model Qwen/Qwen3-8B..."
- code: crash.hang-loading
  order: 7310
  kind: wait
  lasts: true
  match: 'Loading [^:]*: +0% Completed'
  cause: the bar for the weights is at 0%
  fix: >-
    check that the model's volume answers, and that the container has memory to spare. On a network
    volume, try `--safetensors-load-strategy eager`
  source: vLLM 0.36, model_executor/model_loader/weight_utils.py
  sample: "Loading safetensors checkpoint shards:   0% Completed | 0/4 [00:00<?, ?it/s]"
- code: crash.hang-warm-up
  order: 7320
  kind: wait
  match: 'Capturing CUDA graph[^:]*: +0%\|'
  cause: the bar for CUDA graphs is at 0%
  fix: try `--enforce-eager`. On several GPUs, try `--disable-custom-all-reduce` and `NCCL_P2P_DISABLE=1`
  source: vLLM 0.36, v1/worker/gpu/cudagraph_utils.py
  sample: "Capturing CUDA graphs (decode, FULL):   0%|          | 0/35 [00:00<?, ?it/s]"
