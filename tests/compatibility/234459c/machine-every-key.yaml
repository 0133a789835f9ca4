format: 1
platform: openshift
identity:
  uid: 1000770000
  named: false
  home: /home/app
  passwd_writable: false
  writable: [/tmp]
  unwritable: [/tmp/locked]
  readable: [/models/hub]
cpu:
  visible: 32
  limit: 8.0
  affinity: 0-31
  cores: 16
  host: 64
  numa_nodes: 2
  flags: [avx, avx2]
  max_threads: 4096
memory: {limit: 34359738368, high: 32212254720, used: 104857600, cached: 1073741824, swap: 0, total: 274877906944,
  available: 214748364800, shm: 2147483648}
gpus:
- {name: NVIDIA L4, capability: '8.9', total: 23654532382, free: 23450521436, uuid: GPU-1, mig: false,
  unified: false}
driver: 580.65.06
cuda: {driver_cuda: '13.0', compat: 575.57.08, compat_folder: /usr/local/cuda/compat, home_exists: true}
tcmalloc: /usr/lib64/libtcmalloc_minimal.so.4
compilers: {c: true, cxx: true}
vllm:
  version: 0.27.1
  device: cuda
  cuda: '13.0'
  kernels: [sm_75, sm_80, sm_86, sm_90, sm_100, sm_120]
  torch_kernels: [sm_75, sm_80, sm_86, sm_90, compute_120]
  flashinfer: {version: 0.6.16, jit_cache: true, jit_cache_version: 0.6.16, cubin: true, cubin_version: 0.6.16,
    cubin_writable: false, toolchain: true}
  plugins: []
  traits: [checks-shm]
  architectures: [LlamaForCausalLM]
  configs: [chatglm]
llama_server:
  device: cuda
  devices:
  - {name: CUDA0, total: 23654532382, free: 23450521436, mig: false, unified: false}
  blas: false
