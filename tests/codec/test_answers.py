import random

import numpy as np
import pytest

from importer.config import build_settings
from importer.kernels.buffers import Arena
from importer.physical.codec.answer_kernels import place_values, take_packets
from importer.physical.codec.answers import Answers
from importer.target.session import SqlError, connect


@pytest.fixture
def session(mariadb):
    with connect(build_settings({"tidb": mariadb.settings()})) as session:
        yield session


def test_values_of_every_length_reach_the_row_whose_number_they_follow(session):
    text = "IF(seq % 7, REPEAT('é', IF(seq = 10, 40000, seq % 300)), NULL)"
    answers = Answers(2, 3001)
    assert answers.fetch(session, f"SELECT seq, {text}, -seq FROM mysql.seq_2999_to_0") == 3000
    lengths = (40000 if row == 10 else row % 300 for row in range(3000))
    expected = [("é" * length).encode() if row % 7 else None for row, length in enumerate(lengths)]
    assert answers.texts(0) == [*expected, None]
    assert answers.texts(1) == [*(b"%d" % -row for row in range(3000)), None]
    assert session.query("SELECT 1") == [(1,)]


def test_a_value_that_spans_several_packets_is_whole(session):
    answers, half = Answers(2, 2), 2**23 + 5
    assert (
        answers.fetch(session, f"SELECT seq, REPEAT('a', {half}), REPEAT('b', {half}) FROM mysql.seq_0_to_1")
        == 2
    )
    assert answers.texts(1) == [b"b" * half] * 2


def test_an_error_amid_the_rows_is_raised_and_leaves_the_session_usable(session):
    answers = Answers(1, 9000)
    with pytest.raises(SqlError, match="out of range"):
        answers.fetch(session, "SELECT seq, CAST(5000 AS UNSIGNED) - seq FROM mysql.seq_0_to_8999")
    assert answers.fetch(session, "SELECT 3, 'x'") == 1
    assert answers.texts(0) == [None, None, None, b"x", *[None] * 8996]


def test_garbled_answers_stay_within_their_buffers():
    chance, spans = random.Random(0), np.zeros((2, 5), np.int64)
    for _ in range(5000):
        data, arena = (
            bytes(chance.choices(b"\0\0\1\2\x303\xfb\xfc\xfd\xfe\xff", k=chance.randrange(30))),
            Arena(),
        )
        taken, _, end = take_packets(np.frombuffer(data, np.uint8), arena.reserve(len(data)), 0)
        assert end <= taken <= len(data)
        arena.append(data)
        assert -1 <= place_values(arena.data, 0, len(data), spans) <= len(data) // 3
