"""One Write stream to one peer.

A half-close tells TiKV that the file is complete. A stream that ended early in that way would leave a
valid, shorter file, and the replicas would diverge. So only `finish` half-closes; all else cancels.
"""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import NoReturn

import grpc

from importer.errors import TargetError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.network import CallError, Network, Server, quote
from importer.physical.cluster.patience import TransientError
from importer.physical.cluster.source import Check
from importer.target.waits import CHECK_INTERVAL_S

WRITE = "/import_sstpb.ImportSST/Write"
QUEUED_MESSAGES = 2
STALL_S = 180.0  # A peer that takes no message for this long is given up on.
DEADLINE_S = 6 * 3600.0  # Far off, as a throttled write is slow on purpose.
DISK_FIX = "Free some space on the store or add stores, then resume the job."
_REFUSALS_OF_OUR_DATA = ("strict ascending order", "BadFormat", "InvalidKeyMode")
_BATCH_TAG = b"\x12"  # WriteRequest.batch: field 2, with a length.


def batch_message(commit_ts: int, pairs: memoryview) -> bytes:
    """A whole WriteRequest around pairs that are in wire form already, made with one copy."""
    stamp = wire.WriteBatch(commit_ts=commit_ts).SerializeToString()
    # A varint is what follows the one-byte tag of an integer field.
    length = wire.WriteBatch(commit_ts=len(stamp) + pairs.nbytes).SerializeToString()[1:]
    return b"".join((_BATCH_TAG, length, stamp, pairs))


class WriteStream:
    def __init__(
        self, network: Network, server: Server, channel: grpc.Channel, compress: bool, check: Check
    ) -> None:
        self._network = network
        self._server = server
        self._check = check
        self._messages: SimpleQueue[bytes | None] = SimpleQueue()
        self._room = threading.Semaphore(QUEUED_MESSAGES)
        self._ended = threading.Event()
        write: grpc.StreamUnaryMultiCallable[bytes, bytes] = channel.stream_unary(WRITE)
        compression = grpc.Compression.Gzip if compress else None
        self._call = write.future(iter(self._take, None), timeout=DEADLINE_S, compression=compression)
        self._call.add_done_callback(self._on_end)

    def send(self, message: bytes) -> None:
        self._wait(lambda: self._room.acquire(timeout=CHECK_INTERVAL_S))
        self._expect_open()
        self._messages.put(message)

    def finish(self) -> None:
        self._expect_open()
        self._messages.put(None)

    def files(self) -> list[wire.SstMeta]:
        """Wait for the reply, which lists one file per column family."""
        self._wait(lambda: self._ended.wait(CHECK_INTERVAL_S))
        try:
            reply = wire.WriteResponse.FromString(self._call.result() or b"")
        except grpc.RpcError as error:
            self._fail(self._network.explain(self._server, WRITE, error))
        if reply.HasField("error"):
            self._fail(CallError(self._server, WRITE, grpc.StatusCode.UNKNOWN, reply.error.message))
        return list(reply.metas)

    def cancel(self) -> None:
        """Harmless once the reply is in."""
        self._call.cancel()
        self._messages.put(None)  # Ends gRPC's sending thread, which half-closes no cancelled call.

    def _take(self) -> bytes | None:
        message = self._messages.get()
        self._room.release()
        return message

    def _on_end(self, _: object) -> None:
        self._ended.set()
        self._room.release()

    def _expect_open(self) -> None:
        if self._ended.is_set():
            self.files()
            self._fail(TransientError("It replied before the end of a write.", at=str(self._server)))

    def _wait(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + STALL_S
        while not is_ready():
            self._check()
            if time.monotonic() > deadline:
                problem = f"A write made no progress for {STALL_S:.0f} s."
                raise TransientError(problem, at=str(self._server), fix=self._server.fix)

    def _fail(self, error: TransientError) -> NoReturn:
        if isinstance(error, CallError):
            if "DiskSpaceNotEnough" in error.details:
                raise TargetError("Its disk is nearly full.", at=error.at, fix=DISK_FIX)
            if any(refusal in error.details for refusal in _REFUSALS_OF_OUR_DATA):
                raise RuntimeError(f"{self._server} refused what we wrote: {quote(error.details)}")
            if "InvalidChunk" in error.details:  # Also how TiKV says that it could not open a file.
                fix = "Look for the cause in the store's log, then resume the job."
                raise TargetError(error.problem, at=error.at, fix=fix)
            if error.code == grpc.StatusCode.UNIMPLEMENTED:
                raise TargetError(error.problem, at=error.at, fix=error.fix)
        raise error
