import datetime
import ipaddress
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from importer.errors import SettingsError, TargetError, UnsupportedError
from importer.physical.cluster import wire_pb2 as wire
from importer.physical.cluster.client import open_cluster
from importer.physical.cluster.network import Network
from importer.physical.cluster.source import never_stop
from tests.cluster.scripted import ScriptedPd, ScriptedStore
from tests.cluster.support import MemorySource, record_key, table_range


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # Bound but not listening, so it refuses and nobody else gets it.
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def status_port():
    """Starts a status port that gives one reply to everything, and returns the [tidb] section for it."""
    servers = []

    def start(body, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())

        servers.append(server := HTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return {"host": "127.0.0.1", "status-port": server.server_port}

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def certificate(tmp_path):
    """One certificate for 127.0.0.1 that is its own authority, and serves both sides."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=cluster")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, cert_path, key_path = serialization.Encoding.PEM, tmp_path / "cert.pem", tmp_path / "key.pem"
    cert_path.write_bytes(signed.public_bytes(pem))
    key_path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return cert_path, key_path


def ingest_a_pair(cluster):
    cluster.ingest(MemorySource({record_key(5, 1): b"v"}), *table_range(5), 9, never_stop, lambda: 0)


def test_an_unreachable_pd_is_named_with_its_setting(scripted, closed_port, impatient):
    with pytest.raises(TargetError, match=rf"PD at 127.0.0.1:{closed_port}: .*tidb.pd-addr"):
        open_cluster(scripted.settings(tidb={"pd-addr": f"127.0.0.1:{closed_port}"}))


def test_an_unreachable_status_port_is_named_with_its_setting(scripted, closed_port, impatient):
    with pytest.raises(TargetError, match=rf"127.0.0.1:{closed_port}: .*tidb.status-port"):
        open_cluster(scripted.settings(tidb={"status-port": closed_port}))


def test_an_unreachable_store_is_named(scripted, closed_port, impatient):
    scripted.stores[1].address = f"127.0.0.1:{closed_port}"
    cluster = open_cluster(scripted.settings())
    cluster.switch_mode(True)  # One store of two is enough for that.
    with pytest.raises(TargetError, match=rf"TiKV store 2 at 127.0.0.1:{closed_port}: .*advertise-addr"):
        ingest_a_pair(cluster)
    assert "Write" not in scripted.stores[0].calls


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:pd", "127.0.0.1:1 127.0.0.1:2"])
def test_a_malformed_pd_address_is_refused_before_any_call(scripted, address, monkeypatch):
    monkeypatch.delattr(Network, "channel")
    with pytest.raises(SettingsError, match=r"tidb\.pd-addr"):
        open_cluster(scripted.settings(tidb={"pd-addr": address}))


def test_one_living_pd_address_is_enough(scripted, closed_port):
    addresses = f"127.0.0.1:{closed_port}, http://{scripted.address}/"
    assert open_cluster(scripted.settings(tidb={"pd-addr": addresses})).timestamps(1)[0] == 1 << 18 | 2


def test_pd_is_found_through_the_status_port_and_no_proxy(scripted, status_port, closed_port, monkeypatch):
    for variable in ("http_proxy", "https_proxy", "grpc_proxy"):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{closed_port}")
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    tidb = status_port(f'{{"store": "tikv", "path": "{scripted.address}?disableGC=true"}}')
    assert open_cluster(scripted.settings(tidb=tidb)).cluster_id == 7


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        ('{"path": "", "keyspace-name": "blue"}', UnsupportedError, "keyspace 'blue'"),
        ('{"path": "/tmp/tidb", "store": "unistore"}', UnsupportedError, "needs TiKV.*unistore"),
        ('{"path": ""}', TargetError, "names no PD.*tidb.pd-addr"),
        ("<html>", TargetError, "not TiDB.*tidb.status-port"),
    ],
)
def test_a_target_without_plain_tikv_is_refused(scripted, status_port, reply, error, words):
    with pytest.raises(error, match=words):
        open_cluster(scripted.settings(tidb=status_port(reply)))


def test_an_election_is_waited_out(scripted):
    cluster = open_cluster(scripted.settings())
    scripted.script["Tso"].append((grpc.StatusCode.UNAVAILABLE, "not leader"))
    scripted.script["GetMembers"] += [
        wire.GetMembersResponse(),
        (grpc.StatusCode.UNAVAILABLE, "server not started"),
    ]
    assert cluster.timestamps(1)[0] == 1 << 18 | 2


def test_connections_are_kept_until_another_cluster_takes_the_address(scripted):
    old = open_cluster(scripted.settings())
    assert open_cluster(scripted.settings()).pd is old.pd
    scripted.cluster_id = 8
    assert open_cluster(scripted.settings()).cluster_id == 8
    scripted.script["Tso"].append(
        (grpc.StatusCode.FAILED_PRECONDITION, "mismatch cluster id, need 8 but got 7")
    )
    with pytest.raises(TargetError, match="no longer belongs to cluster 7"):
        old.timestamps(1)[0]


def test_region_limits_have_defaults_when_the_stores_do_not_tell(scripted):
    assert open_cluster(scripted.settings()).region_limits() == (96 * 2**20, 1_280_000)
    stated = scripted.settings(tikv_importer={"region-split-size": "1MiB"})
    assert open_cluster(stated).region_limits() == (2**20, 1_280_000)


def test_tls_with_a_client_certificate_serves_every_port(certificate, status_port, impatient):
    cert, key = certificate
    credentials = grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())], cert.read_bytes(), True
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    store = ScriptedStore(credentials)
    pd = ScriptedPd([store], credentials)
    try:
        tidb = status_port(f'{{"path": "{pd.address}"}}', context)
        security = {"ca-path": str(cert), "cert-path": str(cert), "key-path": str(key)}
        ingest_a_pair(open_cluster(pd.settings(tidb=tidb, security=security)))
        assert len(store.files) == 1
        with pytest.raises(TargetError, match=r"security\.ca-path"):
            open_cluster(pd.settings())
        with pytest.raises(TargetError, match=r"\[security\]"):
            open_cluster(pd.settings(security={"ca-path": str(cert)}))
    finally:
        pd.stop()
        store.stop()


def test_missing_tls_files_are_a_settings_error(scripted, tmp_path):
    with pytest.raises(SettingsError, match=r"security\.ca-path"):
        open_cluster(scripted.settings(security={"ca-path": str(tmp_path / "absent.pem")}))
