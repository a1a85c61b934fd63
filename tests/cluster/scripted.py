"""PD and stores that give scripted replies, for refusals that a test wants at an exact moment."""

from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor

import grpc

from importer.physical.cluster import wire_pb2 as wire
from tests.cluster.support import physical_settings


class Node(grpc.GenericRpcHandler):
    """Answers a method from `script`, then by the function of its name. A status and words abort a call."""

    def __init__(self, credentials=None, port=0):
        self.script = defaultdict(deque)
        self.calls = []
        self.server = grpc.server(ThreadPoolExecutor(4), [self])
        if credentials:
            self.port = self.server.add_secure_port(f"127.0.0.1:{port}", credentials)
        else:
            self.port = self.server.add_insecure_port(f"127.0.0.1:{port}")
        self.address = f"127.0.0.1:{self.port}"
        self.server.start()

    def stop(self):
        self.server.stop(None).wait()

    def service(self, details):
        name = details.method.rpartition("/")[2]

        def handle(requests, context):
            self.calls.append(name)
            reply = self.script[name].popleft() if self.script[name] else self.answer(name, requests, context)
            if isinstance(reply, tuple):
                context.abort(*reply)
            return self.header() + reply.SerializeToString()

        return grpc.stream_unary_rpc_method_handler(handle)

    def header(self):
        return b""


class ScriptedStore(Node):
    def __init__(self, credentials=None):
        self.files = []  # The messages of each stream that was half-closed.
        super().__init__(credentials)

    def answer(self, name, requests, context):
        if name != "Write":
            return wire.IngestResponse()
        opening, *batches = map(wire.WriteRequest.FromString, requests)
        self.files.append(batches)
        opening.meta.cf_name = "write"
        return wire.WriteResponse(metas=[opening.meta])


class ScriptedPd(Node):
    """One region over all keys, led by the first store."""

    def __init__(self, stores, credentials=None, port=0, cluster_id=7):
        self.stores = stores
        self.cluster_id = cluster_id
        super().__init__(credentials, port)

    def settings(self, **sections):
        return physical_settings(**{"tidb": {"pd-addr": self.address}, **sections})

    def header(self):
        return wire.PdEnvelope(header={"cluster_id": self.cluster_id}).SerializeToString()

    def answer(self, name, requests, context):
        stores = [wire.Store(id=n, address=store.address) for n, store in enumerate(self.stores, 1)]
        peers = [wire.Peer(id=10 + store.id, store_id=store.id) for store in stores]
        member = {"client_urls": [f"http://{self.address}"]}
        return {
            "GetMembers": wire.GetMembersResponse(members=[member], leader=member),
            "GetAllStores": wire.GetAllStoresResponse(stores=stores),
            "ScanRegions": wire.ScanRegionsResponse(
                regions=[{"region": {"id": 2, "peers": peers}, "leader": peers[0]}]
            ),
            "Tso": wire.TsoResponse(timestamp={"physical": 1, "logical": 2}),
        }[name]
