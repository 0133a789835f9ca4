models:
  - name: chat
    loader: vllm
    num_gpus: 0.5
    autoscaling_config: {min_replicas: 1}
    chat_template_kwargs: {enable_thinking: false}
    vllm_engine_kwargs:
      model: models/smol
      max_model_len: 4096
      tensor_parallel_size: 1
      trust_remote_code: false
      enable_prefix_caching: false
      enforce_eager: true
      limit_mm_per_prompt: {image: 0}
