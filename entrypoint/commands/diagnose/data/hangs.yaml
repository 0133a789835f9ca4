# The log of a start that hangs may end with one of these lines. Each cause follows the words "the
# log ends while", and each fix follows "if it gets no further".

- code: crash.hang-download
  order: 7210
  kind: wait
  lasts: true
  match: '(?P<file>[^\s:]+(?: \d+ files)?): +(?P<percent>\d\d?)%\|.*B/s\]|Fetching \d+ files: +\d\d?%\|'
  cause: a download is unfinished[[ ({file} is at {percent}%)]]
  fix: >-
    check the network, any proxy and the cache's free space, and try `HF_HUB_DISABLE_XET=1`. Or
    download the model beforehand, and mount it
  source: huggingface_hub's progress bars
  sample: "model.safetensors:  37%|###7      | 1.85G/4.97G [00:41<01:09, 45.1MB/s]"
- code: crash.hang-loading
  order: 7330
  kind: wait
  lasts: true
  match: '(?P<step>[A-Za-z][^:|]*): +0%\|'
  cause: the bar of `{step}` is at 0%
  fix: check that the model's volume answers, and that the container has memory to spare
  source: tqdm
  sample: "Loading weights:   0%|          | 0/291 [00:00<?, ?it/s]"
