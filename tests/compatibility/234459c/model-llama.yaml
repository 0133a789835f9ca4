name: assistant
model: models/qwen3.gguf
usecase: generate
loader: llama_cpp
num_gpus: 1
num_cpus: 2
num_replicas: 3
chat_template_kwargs: {enable_thinking: false}
llama_server_config:
  n_ctx: 2048
  parallel: 2
  n_batch: 512
  n_gpu_layers: 20
  threads: 3
  cache_reuse: 256
  cache_ram_mib: 512
  context_shift: true
  chat_template: chatml
  mmproj: null
  extra_args: [--temp 0.5, --metrics]
