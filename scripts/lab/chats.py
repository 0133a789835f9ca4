"""Several users chatting with llama-server, counted in prompt tokens and not in seconds."""

import random
import string
from dataclasses import dataclass, field
from typing import Any

from lab.server import Server, request
from lab.traffic import together

SYSTEM = {"role": "system", "content": "Answer briefly."}


@dataclass(frozen=True)
class Chats:
    users: int = 6
    turns: int = 3
    words: int = 24  # in a user's first message; each later one has a quarter as many


@dataclass
class Tally:
    """By the request's name."""

    statuses: dict[str, int] = field(default_factory=dict)
    computed: dict[str, int] = field(default_factory=dict)

    @property
    def served(self) -> set[str]:
        return {name for name, status in self.statuses.items() if status == 200}

    @property
    def tokens(self) -> int:
        return sum(self.computed.values())


def text(words: int, seed: str) -> str:
    pick = random.Random(seed)
    return " ".join("".join(pick.choices(string.ascii_lowercase, k=3)) for _ in range(words))


def hold(server: Server, chats: Chats) -> Tally:
    """The users take turns, then all speak at once; last, one asks for two answers."""
    tally = Tally()
    histories = [[SYSTEM] for _ in range(chats.users)]

    def speak(user: int, turn: int, **more: Any) -> None:
        name = f"user {user}, turn {turn}"
        words = chats.words // 4 if turn else chats.words
        histories[user].append({"role": "user", "content": text(words, name)})
        body = {"messages": histories[user], "max_tokens": 1, "temperature": 0, **more}
        tally.statuses[name], answer = request(server.port, "/v1/chat/completions", body)
        tally.computed[name] = answer.get("timings", {}).get("prompt_n", 0)
        # A fixed reply gives every server the same prompts.
        histories[user].append({"role": "assistant", "content": text(2, f"to {name}")})

    for turn in range(chats.turns):
        for user in range(chats.users):
            speak(user, turn)
    together(lambda user: speak(user, chats.turns), range(chats.users))
    speak(0, chats.turns + 1, n=2)
    return tally
