"""Let one process be one rank of many, on torch's own fake backend, which opens no socket."""

from typing import Any

import torch.distributed as distributed
from torch.testing._internal.distributed.fake_pg import FakeStore

from .cuda import returning


def pretend() -> None:
    join, make_group = distributed.init_process_group, distributed.new_group

    def join_nobody(*args: Any, world_size: int = 1, rank: int = 0, **settings: Any) -> None:
        join("fake", store=FakeStore(), world_size=world_size, rank=rank)

    def gather_own(gathered: list[Any], own: Any, *args: Any, **settings: Any) -> None:
        gathered[:] = [own] * len(gathered)

    distributed.init_process_group = join_nobody
    distributed.new_group = lambda ranks=None, **settings: make_group(ranks, backend="fake")
    distributed.all_gather_object = gather_own
    for name in ("barrier", "all_reduce", "broadcast", "broadcast_object_list"):
        setattr(distributed, name, returning(None))
