from concurrent.futures import ThreadPoolExecutor
from queue import Empty

import pytest
from kombu import Connection


@pytest.fixture
def open_queue(tmp_path):
    options = {"folder": str(tmp_path)}
    return lambda: Connection(
        transport="lightning_web.broker:Transport", transport_options=options
    ).SimpleQueue("q")


def read_all(queue):
    bodies = []
    while True:
        try:
            bodies.append(queue.get_nowait().payload)
        except Empty:
            return bodies


def test_each_message_reaches_exactly_one_of_several_readers(open_queue):
    queues = [open_queue() for _ in range(4)]
    for number in range(200):
        queues[0].put(number)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(body for bodies in pool.map(read_all, queues) for body in bodies) == list(range(200))


def test_an_empty_message_file_is_dropped(open_queue, tmp_path):
    queue = open_queue()
    (tmp_path / "0_emptied.q.msg").touch()
    queue.put("intact")
    assert read_all(queue) == ["intact"]
