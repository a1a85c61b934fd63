"""S3 is moto's server behind a proxy. GCS and Azure are the stand-ins in `servers`."""

import base64
import gzip
import json
import random
import time
import traceback
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from importer.errors import ImporterError, SourceError
from importer.sources import clouds, remote
from importer.sources.plan import plan_sources
from importer.sources.storage import open_storage
from importer.sources.streams import open_text
from tests.sources.helpers import paths_by_table, read_all, settings_for
from tests.sources.servers import Azure, Gcs, Handler, Proxy, serving, serving_apart

SECRET = base64.b64encode(b"a test secret \xfb\xff").decode()
BLOB = random.Random(3).randbytes(300_000)
OBJECTS = {
    "dump/db.t-schema.sql": b"CREATE TABLE t (id int)",
    "dump/db.t.1.csv.gz": gzip.compress(b"id\n1\n"),
    "dump/db.t.2.csv": b"",
    "dump/sub folder/db.t.3.csv": BLOB,
    "dump2/db.other.csv": b"1",
}


@pytest.fixture(autouse=True)
def _small_ranges_and_a_decoy_identity(monkeypatch):
    monkeypatch.setattr(remote, "RANGE_BYTES", 2**16)
    monkeypatch.setattr(remote, "FIRST_RETRY_S", 0)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "the-machines-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the-machines-secret")
    monkeypatch.setenv("AZURE_STORAGE_KEY", SECRET)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/nonexistent")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def moto():
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    backend.create_bucket("box", "us-east-1")
    for key, content in OBJECTS.items():
        backend.put_object("box", key, content)
    yield server.get_host_and_port()[1], backend
    server.stop()
    backend.reset()


@pytest.fixture
def s3(moto):
    with serving(Proxy, upstream_port=moto[0]) as server:
        server.put = lambda key, content: moto[1].put_object("box", key, content)
        server.anonymous_uri = f"s3://box/{{}}?endpoint={server.url()}&region=us-east-1"
        server.uri = f"{server.anonymous_uri}&Access_Key=the-uris-key&secret-access-key={SECRET}"
        yield server


@pytest.fixture
def gcs(tmp_path):
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    with serving_apart(Gcs, objects=OBJECTS) as server:
        account = {
            "client_email": "reader@example.com",
            "private_key": key.decode(),
            "token_uri": server.url(),
        }
        (tmp_path / "key.json").write_text(json.dumps(account))
        server.anonymous_uri = f"gs://box/{{}}?endpoint={server.url()}/storage/v1/"
        server.uri = f"{server.anonymous_uri}&credentials-file={tmp_path}/key.json"
        yield server


@pytest.fixture
def azure():
    with serving(Azure, objects=OBJECTS) as server:
        server.anonymous_uri = f"azure://box/{{}}?endpoint={server.url()}/account&account-name=account"
        server.uri = f"{server.anonymous_uri}&account-key={SECRET}"
        yield server


@pytest.fixture(params=["s3", "gcs", "azure"])
def cloud(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("cloud", ["s3", "azure"], indirect=True)  # The GCS stand-in knows no folders.
def test_a_prefix_shows_its_own_files_and_folders(cloud):
    children = dict(open_storage(cloud.uri.format("dump")).children())
    assert (len(children), children["sub folder"], children["db.t.2.csv"]) == (4, None, 0)


def test_a_prefix_is_planned_and_read(cloud):
    uri = cloud.uri.format("dump/")
    plan = plan_sources(settings_for(uri))
    assert paths_by_table(plan) == {"db.t": ["db.t.1.csv.gz", "db.t.2.csv", "sub folder/db.t.3.csv"]}
    assert plan.tables[0].schema.text == "CREATE TABLE t (id int)"
    for file, expected in zip(plan.tables[0].files, [b"id\n1\n", b"", BLOB], strict=True):
        with open_text(open_storage(uri), file) as stream:
            assert (read_all(stream, 5000), stream.is_verbatim) == (expected, False)


def test_a_single_object_is_read_from_any_position(cloud):
    storage = open_storage(cloud.uri.format("dump/sub%20folder/db.t.3.csv"))
    assert [(entry.path, entry.size) for entry in storage.list()] == [("db.t.3.csv", len(BLOB))]
    with storage.open("db.t.3.csv", 70_001) as file:
        assert read_all(file) == BLOB[70_001:]
        file.seek(5)
        assert file.read(4) == BLOB[5:9]
    with storage.open_seekable("db.t.3.csv") as file:
        file.seek(-100_000, 2)
        assert file.read(200_000) == BLOB[-100_000:]


def test_a_connection_dropped_mid_read_loses_nothing(cloud):
    with open_storage(cloud.uri.format("dump")).open("sub folder/db.t.3.csv") as file:
        start = file.read(1000)
        cloud.drop(3)
        assert start + read_all(file) == BLOB
    assert cloud.drops_left() == 0


def test_a_gcs_token_is_renewed_before_it_expires_even_within_a_file(gcs, monkeypatch):
    from google.auth import _helpers, jwt

    def read_after(elapsed_s, read):
        """The bytes, and the claims of the one token that was sent for them."""
        monkeypatch.setattr(clouds, "time", SimpleNamespace(time=lambda: start_s + elapsed_s))
        monkeypatch.setattr(_helpers, "utcnow", lambda: start + timedelta(seconds=elapsed_s))
        gcs.forget_requests()
        data = read()
        [header] = gcs.authorizations()
        return data, jwt.decode(header.removeprefix("Bearer "), verify=False)

    start_s, start = time.time(), _helpers.utcnow()
    with open_storage(gcs.uri.format("dump")).open_seekable("sub folder/db.t.3.csv") as file:
        head, first = read_after(clouds.CLIENT_LIFETIME_S, lambda: file.read(100_000))
        rest, second = read_after(2 * clouds.CLIENT_LIFETIME_S, lambda: file.read(len(BLOB)))
    assert head + rest == BLOB
    assert first["iat"] < second["iat"] < first["exp"]


def test_a_missing_object_or_prefix_is_named(cloud):
    with pytest.raises(SourceError, match=r"^gone\.csv: It does not exist"):
        open_storage(cloud.uri.format("dump")).open("gone.csv")
    with pytest.raises(SourceError, match="box/dum") as raised:
        plan_sources(settings_for(cloud.uri.format("dum")))
    assert SECRET not in str(raised.value)


def test_a_listing_follows_its_pages(s3):
    for part in range(1100):
        s3.put(f"many/db.t.{part:04}.csv", b"")
    [table] = plan_sources(settings_for(s3.uri.format("many"))).tables
    assert [file.path for file in table.files] == [f"db.t.{part:04}.csv" for part in range(1100)]
    assert any("continuation-token" in path for path, _ in s3.requests)


def test_a_connection_that_always_drops_is_an_error(s3):
    s3.drop(100)
    file = open_storage(s3.uri.format("dump")).open("db.t-schema.sql")
    with file, pytest.raises(SourceError, match=r"^db\.t-schema\.sql: It cannot be read"):
        read_all(file)
    assert s3.drops_left() == 100 - remote.MAX_ATTEMPTS


def test_an_object_replaced_during_the_import_is_an_error(s3):
    s3.put("moving/a.csv", BLOB)
    storage = open_storage(s3.uri.format("moving"))
    [entry] = storage.list()
    with storage.open("a.csv", version=entry.version) as file:
        assert file.read(10) == BLOB[:10]
        s3.put("moving/a.csv", BLOB[::-1])
        with pytest.raises(SourceError, match=r"a\.csv: The file changed"):
            read_all(file)
    s3.put("moving/a.csv", b"shorter")
    with pytest.raises(SourceError, match=r"a\.csv: The file changed"):
        storage.open("a.csv", version=entry.version)


def test_a_small_object_is_fetched_whole_despite_dropped_connections(cloud):
    storage = open_storage(cloud.uri.format("dump"))
    cloud.drop(2)
    fetched = {f"dump/{entry.path}": storage.fetch(entry) for entry in storage.list()}
    assert fetched == {key: content for key, content in OBJECTS.items() if key.startswith("dump/")}


@pytest.mark.parametrize("replacement", [b"", b"short", b"a little longer"])
@pytest.mark.parametrize("requests_before", [0, 1])
def test_a_small_object_replaced_before_its_bytes_are_sent_is_an_error(s3, replacement, requests_before):
    s3.put("swapped/a.csv", b"as listed")
    storage = open_storage(s3.uri.format("swapped"))
    [entry] = storage.list()

    class Swapping(list):
        def append(self, request):
            if len(self) == requests_before:
                s3.put("swapped/a.csv", replacement)
            super().append(request)

    s3.requests.clear()
    assert (storage.fetch(entry), len(s3.requests)) == (b"as listed", 3)
    s3.requests = Swapping()
    with pytest.raises(SourceError, match=r"a\.csv: The file changed"):
        storage.fetch(entry)


def test_a_uris_credentials_are_the_only_ones_sent(s3):
    list(open_storage(s3.uri.format("dump")).list())
    assert {"the-uris-key" in header for header in s3.authorizations()} == {True}


@pytest.mark.parametrize("name", ["s3", "gcs"])
def test_a_confined_job_without_credentials_is_anonymous(request, tmp_path, name):
    server = request.getfixturevalue(name)
    list(open_storage(server.anonymous_uri.format(""), str(tmp_path)).list())
    assert server.authorizations() == {None}


@pytest.mark.parametrize(
    ("scheme", "parameters", "message"),
    [
        ("s3", "access-key=a", "needs both"),
        ("s3", "access-key=&secret-access-key=", "is empty"),
        ("s3", f"secret-key={SECRET}", "Parameter 2 of the URI is not known"),
        ("s3", "role-arn=arn", "machine's own identity"),
        ("gs", "credentials-file=/nonexistent", "not a readable key"),
        ("azure", "account-name=account", "needs an account-key"),
    ],
)
def test_a_confined_job_cannot_borrow_the_machines_identity(tmp_path, scheme, parameters, message):
    with serving(Handler) as server, pytest.raises(ImporterError, match=message) as raised:
        list(open_storage(f"{scheme}://box/x?endpoint={server.url()}&{parameters}", str(tmp_path)).list())
    assert not server.requests
    assert SECRET not in str(raised.value)


class Refusing(Handler):
    def answer(self, path, query):
        body = f"<Error><Code>AccessDenied</Code><Message>Not with {SECRET}</Message></Error>"
        return 403, {"Content-Type": "application/xml"}, body.encode()


@pytest.mark.parametrize(
    "uri",
    [
        f"s3://box?region=us-east-1&access-key=a&secret-access-key=b&session-token={SECRET}",
        f"azure://box?account-name=account&sas-token={quote(f'sv=1&sig={SECRET}')}",
    ],
    ids=["s3", "azure"],
)
def test_a_refusal_shows_no_secret(uri):
    with serving(Refusing) as server, pytest.raises(SourceError, match="://box: It cannot be read") as raised:
        list(open_storage(f"{uri}&endpoint={server.url()}").list())
    assert SECRET not in "".join(traceback.format_exception(raised.value))
