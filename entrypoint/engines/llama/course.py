"""Describe the stages that a start of llama-server goes through, for the watcher."""

from entrypoint.engines.engine import Course
from entrypoint.planning.draft import AnyDraft

USUAL_SECONDS = 10  # This is an allowance. Apart from reading its weights, it starts in a second.
STAGE_LINES = {
    "loading model": "loading",
    "warming up the model": "warming up",
    "server is listening on http": "serving",
    ": listening on http": "serving",
}
ADVICE = {
    "downloading": "keep LLAMA_CACHE on a volume, or mount the model",
    "loading": "put the model on a faster volume, or serve a smaller quantisation",
    "warming up": "pass --no-warmup, which leaves that work to the first request",
}


def course_of(draft: AnyDraft) -> Course:
    return Course(STAGE_LINES, ADVICE, USUAL_SECONDS, has_peers=draft.args.has("--rpc"))
