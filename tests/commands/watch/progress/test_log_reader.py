"""A line is progress only if it says something new."""

import pytest

from entrypoint.commands.watch.progress.log_reader import LogReader

NOTICE = "INFO 01-02 10:0{}:00 No available shared memory broadcast block found in 60 seconds.\n"
BAR = "\rLoading safetensors checkpoint shards: {}% Completed | {}/4 [00:{}<?, ?it/s]"


@pytest.mark.parametrize(
    ("first", "second", "is_new"),
    [
        (NOTICE.format(1), NOTICE.format(2), False),
        (BAR.format(0, 0, 10), BAR.format(0, 0, 20), False),
        (BAR.format(0, 0, 10), BAR.format(25, 1, 20), True),
        (NOTICE.format(1), "INFO 01-02 10:02:00 Dynamo bytecode transform time: 9 s\n", True),
    ],
)
def test_a_repeated_notice_is_not_new(first, second, is_new):
    reader = LogReader([])
    assert (reader.take(first.encode()), reader.take(second.encode())) == (True, is_new)


def test_the_last_known_phrase_gives_the_stage():
    reader = LogReader([(b"warming", "warming up"), (b"loading", "loading")])
    reader.take(b"unknown words\n")
    assert reader.stage is None
    reader.take(b"loading\nwarming\n")
    assert reader.stage == "warming up"
