- code: crash.adapter
  order: 3020
  kind: broad
  match: No adapter found for (?P<path>\S+)
  cause: there is no LoRA adapter at {path}
  fix: give `--lora-modules` the folder that holds adapter_config.json, inside the container
  source: vLLM 0.32, exceptions.py
  sample: "ValueError: Loading lora sql failed: No adapter found for /adapters/sql"
- code: crash.shard-missing
  order: 3040
  match: Weight files? referenced in index but missing|No such file or directory:? .?(?P<path>\S+\.safetensors)
  cause: a weight file that the index names is absent[[ ({path})]]
  fix: download the model again, with every shard
  source: https://github.com/vllm-project/vllm/pull/34930
  sample: "FileNotFoundError: No such file or directory: /mnt/models/model-00002-of-00004.safetensors"
- code: crash.architecture
  order: 3180
  match: has model type `(?P<name>[^`]+)` but Transformers does not recognize|Model architectures \[(?P<names>.*?)\] are not supported
  cause: this vLLM and its Transformers do not know the architecture [[{name}]][[{names}]]
  fix: use a newer vLLM image; the model's card usually names the minimum version
  source: made on vLLM 0.32
  sample: "ValueError: The checkpoint you are trying to load has model type `llama9` but Transformers does not recognize this architecture."
- code: crash.architecture
  order: 3190
  match: Currently, (?P<name>\w+) only supports versions .*Got version
  cause: this vLLM knows {name}, but not this version of it
  fix: use a newer vLLM image; the model's card usually names the minimum version
  source: https://github.com/vllm-project/vllm/issues/23955
  sample: "ValueError: Currently, MiniCPMV only supports versions 2.0, 2.5, 2.6, 4.0. Got version: (4, 5)"
- code: crash.tensor-missing
  order: 3240
  match: 'weights were not initialized from checkpoint: (?P<tensors>.*)'
  cause: the checkpoint lacks tensors that its config.json implies, such as {tensors}
  fix: >-
    take every shard and config.json from the same revision. If they already are, use a newer vLLM
  source: vLLM 0.35, model_executor/model_loader/default_loader.py
  sample: "ValueError: Following weights were not initialized from checkpoint: {'lm_head.weight'}"
- code: crash.tensor-unexpected
  order: 3250
  match: There is no module or parameter named '(?P<tensor>[^']*)'|KeyError. '(?P<key>[\w.]+\.(?:q?weight|bias|g_idx|\w*_scale\w*|weight_packed))'
  cause: the checkpoint has a tensor, [[{tensor}]][[{key}]], that vLLM's model does not expect
  fix: >-
    check that config.json describes these weights, with their architecture and quantisation. If it
    does, use a newer vLLM
  source: https://github.com/vllm-project/vllm/pull/10193
  sample: "ValueError: There is no module or parameter named 'embed_tokens' in Qwen2ForCausalLM"
- code: crash.no-weights
  order: 3260
  match: Cannot find any model weights with `(?P<path>[^`]*)`
  cause: "{path} has no weight files that vLLM reads"
  fix: finish the download, or name the folder that holds the .safetensors files
  source: vLLM 0.35, model_executor/model_loader/default_loader.py
  sample: "RuntimeError: Cannot find any model weights with `/mnt/models`"
- code: crash.hub-missing
  order: 3280
  match: RepositoryNotFoundError|RevisionNotFoundError|is not a local folder and is not a valid model identifier
  cause: the hub has no such model or revision, or it is private
  fix: check the id and `--revision`. For a private model, set `HF_TOKEN`
  source: Transformers, utils/hub.py
  sample: "OSError: org/m is not a local folder and is not a valid model identifier listed on 'https://huggingface.co/models'"
- code: crash.remote-code
  order: 3330
  match: contains custom code which must be executed|requires you to execute the \w+ file|consider setting `trust_remote_code=True`
  cause: the model needs its own code, which vLLM does not run without permission
  fix: read that code, and pass `--trust-remote-code`
  source: Transformers, dynamic_module_utils.py
  sample: "Value error, The repository /mnt/models contains custom code which must be executed to correctly load the model."
- code: crash.remote-code
  order: 3340
  match: does not appear to have a file named (?P<file>\S+\.py)
  cause: the model's own code, {file}, is absent
  fix: copy the model's .py files along with its weights
  source: https://github.com/vllm-project/aibrix/issues/834
  sample: "OSError: /models/r1 does not appear to have a file named configuration_deepseek.py."
- code: crash.config-invalid
  order: 3350
  match: config file at '(?P<path>[^']*)' is not a valid JSON
  cause: >-
    {path} is not valid JSON
  fix: download or copy it again, and check that the volume is not full
  source: Transformers, configuration_utils.py
  sample: "OSError: It looks like the config file at '/mnt/models/config.json' is not a valid JSON file."
- code: crash.config-invalid
  order: 3360
  match: 'Value error, Expecting value: line 1 column 1 \(char 0\).*ArgsKwargs'
  cause: one of the model's JSON files is empty, or is a Git LFS pointer or an error page
  fix: >-
    run `git lfs pull`, or download it again. `llm-entrypoint plan` checks the usual files and names
    the bad one
  source: https://github.com/vllm-project/vllm/issues/26161
  sample: "Value error, Expecting value: line 1 column 1 (char 0) [type=value_error, input_value=ArgsKwargs(())]"
- code: crash.no-config
  order: 3370
  match: Invalid repository ID or local directory specified|Could not detect config format|No supported config format found|does not appear to have a file named config.json|Should have a `model_type` key
  cause: the model's path has no usable config.json
  fix: name the folder that holds config.json, which may lie deeper in the volume, and check that the download has finished
  source: vLLM 0.32, transformers_utils/config.py
  sample: "Value error, Invalid repository ID or local directory specified: '/mnt/models'."
- code: crash.tokenizer
  order: 3380
  match: Can't load tokenizer for|Couldn't instantiate the backend tokenizer|Tokenizer class \S+ does not exist|did not match any variant of untagged enum
  cause: the tokenizer's files are absent, or newer than this Transformers
  fix: copy them along with the weights, or pass `--tokenizer`, or use a newer vLLM image
  source: Transformers, tokenization_utils_base.py
  sample: "OSError: Can't load tokenizer for '/mnt/models'."
- code: crash.processor
  order: 3390
  match: Can't load (?:image processor|feature extractor|video processor) for
  cause: the model is multimodal, and its preprocessor_config.json is absent
  fix: copy that file from the base model
  source: Transformers, image_processing_base.py
  sample: "OSError: Can't load image processor for '/mnt/models'."
- code: crash.architecture
  order: 3400
  match: GGUF model with architecture (?P<name>\S+) is not supported
  cause: vLLM cannot load a GGUF of the architecture {name}
  fix: use the model's safetensors, or serve the GGUF with llama-server
  source: Transformers, modeling_gguf_pytorch_utils.py
  sample: "ValueError: GGUF model with architecture qwen3next is not supported yet."
- code: crash.quantization
  order: 3410
  match: Cannot find the config file for (?P<method>\S+)|Quantization method specified in the model config
  cause: >-
    `--quantization`[[ {method}]] does not match how this checkpoint was quantised
  fix: remove `--quantization`; vLLM reads it from the checkpoint
  source: made on vLLM 0.32
  sample: Value error, Cannot find the config file for awq
- code: crash.quantization
  order: 3420
  match: '(?:Unknown|Invalid) quantization method: (?P<method>[\w-]+)|(?P<other>[\w-]+) quantization is currently not supported in'
  cause: this vLLM cannot run [[{method}]][[{other}]] quantisation here
  fix: use a newer vLLM, or a checkpoint in another format
  source: vLLM 0.35, config/model.py
  sample: "Value error, Unknown quantization method: mxfp9. Must be one of ['awq']."
