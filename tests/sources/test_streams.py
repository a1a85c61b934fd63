import gzip
import random
import tracemalloc

import cramjam
import pytest

from importer.errors import SourceError
from importer.sources import charsets
from tests.sources.helpers import read_all, text_of

COMPRESSORS = {
    "t.csv.gz": gzip.compress,
    "t.csv.zst": lambda data: bytes(cramjam.zstd.compress(data)),
    "t.csv.snappy": lambda data: bytes(cramjam.snappy.compress(data)),
}


def rows(count):
    generator = random.Random(7)
    return b"".join(b"%d,%d,moss\n" % (row, generator.getrandbits(40)) for row in range(count))


def read_text(folder, name, content, *options, step=2**16):
    with text_of(folder, name, content, *options) as stream:
        return read_all(stream, step)


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize("step", [7, 4096, 2**20])
def test_every_member_of_a_compressed_file_is_read(tmp_path, name, step):
    text = rows(8000)
    content = COMPRESSORS[name](text) + COMPRESSORS[name](b"") + COMPRESSORS[name](b"last")
    with text_of(tmp_path, name, content) as stream:
        assert read_all(stream, step) == text + b"last"
        assert (stream.source_position, stream.is_verbatim) == (len(content), False)


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_file_cut_at_any_byte_is_an_error_that_names_it(tmp_path, name):
    first = COMPRESSORS[name](rows(20))
    content = first + COMPRESSORS[name](rows(10))
    # A cut exactly between two members leaves a whole file, which no reader can tell from another.
    whole = {len(first), len(first) + 10} if name.endswith("snappy") else {len(first)}
    for size in set(range(len(content))) - whole:
        with pytest.raises(SourceError, match=f"^{name}: .*(cut off|damaged)"):
            read_text(tmp_path, name, content[:size])


def test_snappy_cut_between_two_frames_inside_a_row_is_an_error(tmp_path):
    content = COMPRESSORS["t.csv.snappy"](rows(8000))
    first_frame_end = 14 + int.from_bytes(content[11:14], "little")
    with pytest.raises(SourceError, match="cut off"):
        read_text(tmp_path, "t.csv.snappy", content[:first_frame_end])


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.snappy"])
def test_a_changed_byte_never_changes_the_text(tmp_path, name):
    text = rows(20)
    content = COMPRESSORS[name](text)
    for position in range(len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 0x84
        try:
            assert read_text(tmp_path, name, bytes(damaged)) == text
        except SourceError as error:
            assert error.at == name


@pytest.mark.parametrize("name", COMPRESSORS)
def test_other_bytes_after_the_end_are_an_error(tmp_path, name):
    with pytest.raises(SourceError, match=name):
        read_text(tmp_path, name, COMPRESSORS[name](rows(5)) + b"6,7,more rows\n")


@pytest.mark.parametrize("name", COMPRESSORS)
def test_memory_does_not_grow_with_the_text(tmp_path, name):
    content, buffer, total = COMPRESSORS[name](b"\n" * 2**26), bytearray(2**18), 0
    with text_of(tmp_path, name, content) as stream:
        tracemalloc.start()
        while size := stream.readinto(buffer):
            total += size
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == 2**26
    assert peak < 2**23


@pytest.mark.parametrize("content", [b"", b"a", b"\xef\xbb\xbfid\n\xff\x00 raw bytes stay as they are"])
def test_a_plain_local_file_is_verbatim(tmp_path, content):
    with text_of(tmp_path, "t.csv", content) as stream:
        assert (read_all(stream, 3), stream.is_verbatim) == (content, True)


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("gbk", "gbk", "乗,億|\n"),  # Their second bytes are a backslash and a bar.
        ("gb18030", "gb18030", "苔,😀\n"),
        ("latin1", "cp1252", "Größe,€\n"),
        ("windows-1252", "cp1252", "Größe,€\n"),
        ("utf-16le", "utf-16le", "苔,😀\r\n"),
        ("utf-16be", "utf-16be", "苔,😀\r\n"),
    ],
)
def test_characters_survive_any_block_boundary(tmp_path, monkeypatch, charset, codec, text):
    monkeypatch.setattr(charsets, "BLOCK_BYTES", 3)
    with text_of(tmp_path, "t.csv", (text * 9).encode(codec), charset) as stream:
        assert (read_all(stream, 5), stream.is_verbatim) == ((text * 9).encode(), False)


@pytest.mark.parametrize("codec", ["utf-8", "utf-16le", "utf-16be", "utf-32le"])
@pytest.mark.parametrize("charset", ["binary", "utf-16", "latin1"])
def test_a_byte_order_mark_decides_the_encoding(tmp_path, codec, charset):
    content = gzip.compress("\ufeffGröße\n".encode(codec))
    assert read_text(tmp_path, "t.csv.gz", content, charset) == "\ufeffGröße\n".encode()


def test_bytes_that_mysql_and_windows_define_are_kept(tmp_path):
    assert read_text(tmp_path, "t.csv", b"\x81\x9d", "latin1") == "\x81\x9d".encode()
    assert read_text(tmp_path, "t.csv", b"\x805", "gbk") == "€5".encode()


@pytest.mark.parametrize(
    ("charset", "content"),
    [
        ("gbk", b"a\n" * 200_000 + b"\xff\xff\n"),
        ("gbk", b"a\n" * 200_000 + b"\xb0"),
        ("windows-1252", b"a\n" * 200_000 + b"\x81"),
        ("utf-16le", "a\n".encode("utf-16le") * 200_000 + b"\x00\xd8a\x00"),
    ],
    ids=["bad", "cut", "undefined", "surrogate"],
)
def test_undecodable_bytes_are_an_error_with_their_line(tmp_path, charset, content):
    with pytest.raises(SourceError, match=r"t\.csv, line 200001: .*data-invalid-char-replace"):
        read_text(tmp_path, "t.csv", content, charset)


@pytest.mark.parametrize("stand_in", ["?", "", "\ufffd"])
def test_a_stated_stand_in_replaces_undecodable_bytes(tmp_path, stand_in):
    assert read_text(tmp_path, "t.csv", b"a\xff,b", "gbk", stand_in) == f"a{stand_in},b".encode()


def test_utf16_without_a_mark_asks_for_the_byte_order(tmp_path):
    with pytest.raises(SourceError, match="utf-16le"):
        read_text(tmp_path, "t.csv", "id".encode("utf-16le"), "utf-16")


def test_a_compressed_file_under_a_plain_name_is_not_read_as_text(tmp_path):
    with pytest.raises(SourceError, match=r"gzip data.*\.gz"):
        read_text(tmp_path, "t.csv", gzip.compress(b"1\n"))


@pytest.mark.parametrize("order", ["le", "be"])
def test_utf16_without_a_mark_is_refused_until_it_is_stated(tmp_path, order):
    content = "moss,fern\r\n".encode(f"utf-16{order}")
    with pytest.raises(SourceError, match=f'data-character-set to "utf-16{order}"'):
        read_text(tmp_path, "t.csv", content)
    assert read_text(tmp_path, "t.csv", content, f"utf-16{order}") == b"moss,fern\r\n"
    assert read_text(tmp_path, "t.csv", content, "utf8mb4") == content
