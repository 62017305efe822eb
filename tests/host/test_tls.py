"""HTTPS as OpenSSL's clients see it. tests/unit/test_tls.c has GnuTLS's view."""

import signal
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lib.api import Connection
from lib.host import StartFailed
from lib.waiting import PATIENCE, eventually

DAY = 24 * 3600
P256 = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")
REPLACED = "clients must trust the new one"


def certify(path, *extensions, issuer=None, days=365, key=P256):
    """Writes a new key and its certificate to `path`. `issuer` is such a file, or None."""
    signer = ["-CA", issuer, "-CAkey", issuer] if issuer else []
    path.write_bytes(subprocess.run(
        ["openssl", "req", "-x509", "-config", "/dev/null", "-newkey", *key, "-nodes",
         "-keyout", "-", "-subj", f"/O={path.stem}", "-days", str(days), *signer,
         "-addext", "subjectKeyIdentifier=hash", "-addext", "authorityKeyIdentifier=keyid",
         *(word for extension in extensions for word in ("-addext", extension))],
        check=True, capture_output=True).stdout)
    return path


def certify_ca(path, issuer=None):
    return certify(path, "basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign",
                   issuer=issuer)


def split(path):
    """The key and the certificate in a file from certify()."""
    text = path.read_text()
    start = text.index("-----BEGIN CERTIFICATE")
    return text[:start], text[start:]


def trusting(ca):
    """As strict as Python is by default from 3.13 on."""
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def presented(host, context, name="localhost"):
    """The verified certificate of a new connection. Whatever the name, it goes to loopback."""
    with socket.create_connection(("127.0.0.1", host.port), PATIENCE) as plain:
        with context.wrap_socket(plain, server_hostname=name) as secure:
            return secure.getpeercert()


def days_left(certificate):
    return round((ssl.cert_time_to_seconds(certificate["notAfter"]) - time.time()) / DAY)


def only(version, context):
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
    return context


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "::1"])
@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_a_strict_client_accepts_the_generated_certificate(shared_host, version, name):
    assert days_left(presented(shared_host, only(version, trusting(shared_host.ca)), name)) == 90


def test_curl_accepts_it_with_the_ca_and_not_without(shared_host):
    curl = ["curl", "-q", "-sf", "--noproxy", "*", shared_host.origin + "/healthz"]
    assert subprocess.run([*curl, "--cacert", shared_host.ca], capture_output=True).returncode == 0
    assert subprocess.run(curl, capture_output=True).returncode == 60


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version", ["TLSv1", "TLSv1_1"])
def test_old_versions_are_refused(shared_host, version):
    # The hello is sent by hand, so that a refusal by the client itself can't pass for the Host's.
    hello = ssl.MemoryBIO()
    client = only(version, trusting(shared_host.ca)).wrap_bio(ssl.MemoryBIO(), hello,
                                                              server_hostname="localhost")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    answer = b""
    with socket.create_connection(("127.0.0.1", shared_host.port), PATIENCE) as plain:
        plain.sendall(hello.read())
        with suppress(ConnectionResetError):
            answer = plain.recv(1)
    alert = b"\x15"
    assert answer in (alert, b"")


@pytest.mark.parametrize("name, refusal", [
    ("DNS:localhost", None),
    ("DNS:shop.apps.localhost", None),
    ("DNS:bank.example", "permitted subtree violation"),
    ("DNS:notlocalhost", "permitted subtree violation"),
    ("IP:192.0.2.1", "permitted subtree violation"),
    ("IP:2001:db8::1", "permitted subtree violation"),
])
def test_the_cas_key_certifies_only_the_hosts_names(shared_host, tmp_path, name, refusal):
    leaf = certify(tmp_path / "leaf.pem", f"subjectAltName={name}",
                   issuer=shared_host.data / "tls/authority.pem")
    result = subprocess.run(["openssl", "verify", "-CAfile", shared_host.ca, leaf],
                            capture_output=True, text=True)
    assert (result.returncode == 0) == (refusal is None), result.stderr
    assert (refusal or "") in result.stderr


def test_the_cas_key_cannot_make_another_ca(shared_host, tmp_path):
    middle = certify_ca(tmp_path / "middle.pem", issuer=shared_host.data / "tls/authority.pem")
    leaf = certify(tmp_path / "leaf.pem", "subjectAltName=DNS:localhost", issuer=middle)
    result = subprocess.run(["openssl", "verify", "-CAfile", shared_host.ca, "-untrusted", middle,
                             leaf], capture_output=True, text=True)
    assert "path length constraint exceeded" in result.stderr


@pytest.mark.parametrize("renew", [lambda host: host.signal(signal.SIGHUP),
                                   lambda host: host.restart(kill=True)],
                         ids=["running", "at start"])
def test_a_certificate_that_is_due_renews_under_the_same_ca(new_host, renew):
    host = new_host()
    ca, context = host.ca.read_bytes(), trusting(host.ca)

    def age_to(days):
        certify(host.data / "tls/server.pem", "subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1",
                issuer=host.data / "tls/authority.pem", days=days)
        renew(host)

    age_to(31)
    eventually(lambda: days_left(presented(host, context)) == 31, "one that is not due to be kept")
    age_to(29)
    eventually(lambda: days_left(presented(host, context)) == 90, "the renewal")
    assert host.ca.read_bytes() == ca
    assert REPLACED not in host.log


def test_a_new_name_gets_a_new_ca_and_a_warning(new_host):
    host = new_host()
    old = trusting(host.ca)
    host.args += ["--origin", f"https://tako.example:{host.port}"]
    host.restart()
    assert ("DNS", "tako.example") in presented(host, trusting(host.ca),
                                                "tako.example")["subjectAltName"]
    with pytest.raises(ssl.SSLCertVerificationError):
        presented(host, old)
    assert host.restart().log.count(REPLACED) == 1


class Operator:
    """A Host whose certificate comes from an intermediate of the operator's own root."""

    def __init__(self, new_host):
        self.host = new_host({"tls": {"certificate": "chain.pem", "key": "key.pem"}}, start=False)
        self.chain, self.key = self.host.folder / "chain.pem", self.host.folder / "key.pem"
        root = certify_ca(self.host.folder / "root.pem")
        self.middle = certify_ca(self.host.folder / "middle.pem", issuer=root)
        self.context = trusting(root)

    def install(self, days, name="localhost", **options):
        key, leaf = split(certify(self.host.folder / "leaf.pem", f"subjectAltName=DNS:{name}",
                                  issuer=self.middle, days=days, **options))
        self.key.write_text(key)
        self.chain.write_text(leaf + split(self.middle)[1])

    def days_left(self):
        return days_left(presented(self.host, self.context))


@pytest.fixture
def operator(new_host):
    return Operator(new_host)


@pytest.mark.parametrize("key", [("rsa:2048",), ("ed25519",)], ids=["RSA", "Ed25519"])
def test_an_operators_files_work_as_windows_saves_them(operator, key):
    operator.install(10, key=key)
    for path in operator.chain, operator.key:
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    operator.host.start()
    assert operator.days_left() == 10
    assert not (operator.host.data / "tls/server.pem").exists()


def test_sighup_reloads_and_a_bad_reload_keeps_the_old_certificate(operator):
    operator.install(10)
    host = operator.host.start()
    connection = Connection("localhost", host.port, context=operator.context, timeout=PATIENCE)
    connection.connect()

    old_key = operator.key.read_text()
    operator.install(20)
    new_key = operator.key.read_text()
    operator.key.write_text(old_key)
    host.signal(signal.SIGHUP)
    eventually(lambda: "does not match" in host.log, "the reload to be refused")
    assert operator.days_left() == 10

    operator.key.write_text(new_key)
    host.signal(signal.SIGHUP)
    eventually(lambda: operator.days_left() == 20, "the new certificate")
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200


def test_handshakes_succeed_during_reloads(operator):
    operator.install(10)
    operator.host.start()
    with ThreadPoolExecutor(4) as pool:
        handshakes = [pool.submit(operator.days_left) for _ in range(100)]
        for handshake in handshakes:
            operator.host.signal(signal.SIGHUP)
            assert handshake.result() == 10


def test_a_certificate_for_another_name_gets_a_warning(operator):
    operator.install(10, name="tako.example")
    assert "set --origin" in operator.host.start().log


@pytest.mark.parametrize("convert, message", [
    (["pkey", "-aes256", "-passout", "pass:word"], "has a passphrase"),
    (["pkey", "-traditional", "-aes256", "-passout", "pass:word"], "has a passphrase"),
    (["pkey", "-outform", "DER"], "no usable private key in PEM format"),
    (["pkey", "-pubout"], "no usable private key in PEM format"),
], ids=["PKCS 8", "traditional", "DER", "public"])
def test_an_unusable_key_stops_the_start_with_its_cause(operator, convert, message):
    operator.install(10)
    operator.key.write_bytes(subprocess.check_output(["openssl", *convert, "-in", operator.key]))
    with pytest.raises(StartFailed, match=message) as failure:
        operator.host.start()
    assert failure.value.status == 1
    assert str(operator.key) in failure.value.log
