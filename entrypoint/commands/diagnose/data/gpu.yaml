- code: crash.gpu-none
  order: 4010
  match: Failed to infer device type|Found no NVIDIA driver|No CUDA GPUs are available|Error.*no CUDA-capable device|libcuda\.so\.1. cannot open shared object|Device string must not be empty
  cause: the engine is built for a GPU, and the container has no GPU or no driver
  fix: run it with `--gpus all`, or request `nvidia.com/gpu`; without a GPU, use the CPU image
  source: https://github.com/vllm-project/vllm/issues/27268
  sample: "RuntimeError: Failed to infer device type, please set the environment variable `VLLM_LOGGING_LEVEL=DEBUG`"
- code: crash.gpu-compat-library
  order: 4040
  match: Error.*(?:unsupported display driver / cuda driver combination|forward compatibility was attempted on non supported HW)
  cause: >-
    the image's compatibility libcuda loads before the host's driver library, and does not work with
    that driver
  fix: put the host's driver folder before /usr/local/cuda/compat in `LD_LIBRARY_PATH`, or update the driver
  source: https://github.com/gpustack/gpustack/issues/4678
  sample: "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 803: system has unsupported display driver / cuda driver combination"
- code: crash.gpu-driver
  order: 4050
  match: >-
    NVIDIA driver on your system is too old(?: \(found version (?P<version>\d+))?|Error.*driver version is insufficient for CUDA runtime|PTX was compiled with an unsupported toolchain
  cause: the node's driver[[ (CUDA version {version})]] is older than the image's CUDA
  fix: update the driver, or use an image built for an older CUDA
  source: https://github.com/vllm-project/vllm/issues/31700
  sample: "RuntimeError: CUDA error: the provided PTX was compiled with an unsupported toolchain."
- code: crash.gpu-not-ready
  order: 4060
  match: Error.*system not yet initialized
  cause: >-
    the node's GPUs are not initialised; on a node with NVSwitch, this means that the fabric manager
    is not running
  fix: start nvidia-fabricmanager on the node, in the same version as the driver
  source: https://github.com/ollama/ollama/issues/11963
  sample: "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized"
- code: crash.gpu-taken
  order: 4070
  match: device\(s\) is/are busy or unavailable|all CUDA-capable devices are busy
  cause: the GPU is in exclusive mode and in use, or has failed
  fix: stop the process that holds it (`nvidia-smi` lists it), or use another GPU
  source: the CUDA runtime's error 46
  sample: "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable"
- code: crash.gpu-kernels
  order: 4080
  match: no kernel image is available for execution|(?:HIP|ROCm) error. invalid device function
  cause: the image has no kernel for this GPU's architecture
  fix: use an image built for this GPU. If only one quantisation fails, choose another
  source: https://github.com/vllm-project/vllm/issues/16901
  sample: "RuntimeError: CUDA error: no kernel image is available for execution on the device"
- code: crash.device-not-ready
  order: 4150
  match: 'CUDA driver error: device not ready'
  cause: the driver could not map GPU memory, as happens under WSL2 with expandable segments
  fix: set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:False`
  source: https://github.com/noonghunna/club-3090/pull/84
  sample: "RuntimeError: CUDA driver error: device not ready"
- code: crash.gpu-hardware
  order: 4210
  match: uncorrectable (?:ECC|NVLink) error|GPU has fallen off the bus|GPU is lost
  cause: the GPU reported a hardware fault
  fix: move the pod to another node, and look for Xid lines in this node's kernel log
  source: the CUDA runtime's errors 214 and 220
  sample: "RuntimeError: CUDA error: uncorrectable ECC error encountered"
