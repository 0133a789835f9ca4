"""Simulate several users chatting with llama-server, and count prompt tokens, not seconds."""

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
    # This is the length of a user's first message. Each later message is a quarter as long.
    words: int = 24


@dataclass
class Tally:
    """This holds each request's HTTP status and computed prompt tokens, by the request's name."""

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
    """Run the chats against a server, and return the tally.

    The users take turns, and then all send a message at once. Last, one user asks for two answers.
    """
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
