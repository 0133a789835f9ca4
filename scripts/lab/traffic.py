"""Send the requests that the tests and benchmarks use."""

import random
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lab.server import Server

T = TypeVar("T")

QUESTION = "What is the capital of France?"
PASSAGES = ["Bananas are yellow and rich in potassium.", "Paris is the capital of France."]


def tokens(count: int, seed: int = 0) -> list[int]:
    """Return random token ids that every test model has. A new seed avoids the prompt cache."""
    return random.Random(seed).choices(range(1000, 8000), k=count)


def together(work: Callable[[T], Any], items: Iterable[T]) -> list[Any]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def served_name(server: Server) -> str:
    return str(server.call("/v1/models")["data"][0]["id"])


def chat(server: Server, question: str = QUESTION, max_tokens: int = 16) -> str:
    messages = [{"role": "user", "content": question}]
    body = {"model": served_name(server), "messages": messages, "max_tokens": max_tokens}
    answer = server.call("/v1/chat/completions", body | {"temperature": 0})
    return str(answer["choices"][0]["message"]["content"])


def complete(server: Server, prompt: list[int] | str, max_tokens: int = 1, **more: Any) -> Any:
    # Decoding is greedy, so that a model of zero weights cannot stop inside a multi-byte character.
    body = {"model": served_name(server), "prompt": prompt, "max_tokens": max_tokens}
    return server.call("/v1/completions", body | {"temperature": 0} | more)


def embed(server: Server, inputs: list[Any]) -> list[list[float]]:
    answer = server.call("/v1/embeddings", {"model": served_name(server), "input": inputs})
    return [item["embedding"] for item in answer["data"]]


def nearest_passage(server: Server) -> str:
    question, *passages = embed(server, [QUESTION, *PASSAGES])
    scores = [sum(a * b for a, b in zip(question, vector, strict=True)) for vector in passages]
    return PASSAGES[scores.index(max(scores))]


def best_ranked_passage(server: Server) -> str:
    body = {"model": served_name(server), "query": QUESTION, "documents": PASSAGES}
    results = server.call("/v1/rerank", body)["results"]
    return PASSAGES[int(max(results, key=lambda result: result["relevance_score"])["index"])]
