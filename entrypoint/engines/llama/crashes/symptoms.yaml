# Each of these ends the engine, and may itself follow from an earlier error, which then wins.

- code: crash.assertion
  order: 6080
  kind: symptom
  match: (?P<check>GGML_ASSERT\(.*\)) failed
  cause: llama.cpp's own check failed, {check}
  fix: try a newer build, and search llama.cpp's issues for that check
  source: ggml's GGML_ASSERT
  sample: "ggml/src/ggml.c:1689: GGML_ASSERT(ctx->mem_buffer != NULL) failed"
