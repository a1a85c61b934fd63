from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dev.mariadb import throwaway_mariadb
from importer.errors import SettingsError, TargetError
from importer.target.session import connect
from tests.target.helpers import settings_for


def write_identity(folder, name):
    key, now, day = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), timedelta(days=1)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / name).write_bytes(certificate.public_bytes(pem) + private)
    return str(folder / name)


@pytest.fixture(scope="module")
def identities(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    return {name: write_identity(folder, name) for name in ("server", "stranger")}


@pytest.fixture(scope="module")
def server(identities):
    with throwaway_mariadb(
        *(f"--ssl-{part}={identities['server']}" for part in ("cert", "key", "ca"))
    ) as server:
        yield server


def is_encrypted(settings):
    with connect(settings) as session:
        return bool(session.query("SHOW STATUS LIKE 'Ssl_cipher'")[0][1])


@pytest.mark.parametrize(("tls", "encrypted"), [("", False), ("skip-verify", True), ("preferred", True)])
def test_tls_without_certificates_follows_the_setting(server, tls, encrypted):
    assert is_encrypted(settings_for(server, {"tls": tls})) == encrypted


def test_certificates_turn_tls_on_unless_it_is_off(server, identities):
    security = dict.fromkeys(("ca-path", "cert-path", "key-path"), identities["server"])
    assert is_encrypted(settings_for(server, security=security))
    assert not is_encrypted(settings_for(server, {"tls": "false"}, security=security))


def test_a_server_that_the_authority_does_not_vouch_for_is_refused(server, identities):
    own = {"security": {"ca-path": identities["stranger"]}}
    with pytest.raises(TargetError, match=rf":{server.port}: TLS failed.*verify failed.*tidb\.tls"):
        connect(settings_for(server, own, security={"ca-path": identities["server"]}))


def test_a_missing_certificate_is_named(server, tmp_path):
    with pytest.raises(SettingsError, match=r"absent\.pem.*ca-path"):
        connect(settings_for(server, security={"ca-path": str(tmp_path / "absent.pem")}))
