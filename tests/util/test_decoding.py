"""Files open with the right characters, however an editor or a shell saved them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrypoint.commands.diagnose.log_blocks import BLOCK, read_blocks
from entrypoint.util.decoding import decode_document
from entrypoint.util.documents import DocumentError, decode

WESTERN = ["x", "é", "café", "€5", "\u201ca\u201d \u2013 b", "Müller", "# coding: latin-1 é"]
WIDER = ["模型", "🙂", "Привет", "Ã©", "\x1b[36m\x1b[0m" * 9]
UNICODE = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16 little-endian": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}


def read_log(tmp_path, raw):
    (tmp_path / "log").write_bytes(raw)
    return b"".join(read_blocks(str(tmp_path / "log"))).decode()


@pytest.mark.parametrize("way", UNICODE)
def test_unicode_keeps_every_character(way, tmp_path):
    for text in ("", *(f"model: /m\nname: {value}" for value in WESTERN + WIDER)):
        assert decode(UNICODE[way](text), "file") == text
        assert read_log(tmp_path, UNICODE[way](text)) == text


@pytest.mark.parametrize("value", WESTERN)
def test_windows_1252_keeps_every_character(value):
    text = f"name: {value}\n"
    assert decode(text.encode("cp1252"), "file") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert decode_document(text.encode()) == text


@given(st.binary(), st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"+/v8"]))
def test_any_bytes_have_an_encoding_that_reads_them(raw, mark):
    assert decode_document(mark + b"?" + raw)


def test_one_windows_character_at_the_end_of_a_large_file_is_read():
    text = "key: value\n" * 1_000_000 + "name: €\n"
    assert decode(text.encode("cp1252"), "file").endswith("name: €\n")


def test_a_comment_in_another_code_page_does_not_stop_the_file():
    assert decode("# 設定、モデル\nname: a\n".encode("shift_jis"), "file").endswith("\nname: a\n")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("value", WESTERN + WIDER)
def test_utf16_needs_no_byte_order_mark(value, encoding):
    assert decode(f"name: {value}\n".encode(encoding), "file") == f"name: {value}\n"


def test_one_damaged_byte_leaves_the_rest_of_a_log_as_it_is(tmp_path):
    assert read_log(tmp_path, b"token \xc4\n" + "模型\n".encode()) == "token \ufffd\n模型\n"


def test_what_cannot_be_read_as_text_is_refused_with_the_fix():
    with pytest.raises(DocumentError, match=r"m\.yaml is not a text file.*save it as UTF-8"):
        decode(b"GGUF" + bytes(100), "m.yaml")


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("way", UNICODE)
def test_a_character_may_straddle_the_blocks_of_a_log(way, shift, tmp_path):
    text = "x" * shift + "INFO\n" + "🙂" * (BLOCK // 4) + "\né\n"
    is_whole = read_log(tmp_path, UNICODE[way](text)) == text  # A diff of these would be huge.
    assert is_whole


@pytest.mark.parametrize("way", UNICODE)
def test_a_log_may_be_cut_inside_its_last_character(way, tmp_path):
    assert read_log(tmp_path, UNICODE[way]("é and\nthen 模")[:-1]) == "é and\nthen \ufffd"
