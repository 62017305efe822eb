"""The servers that Tako is measured beside: kube-apiserver with etcd, and nginx."""

import contextlib
import getpass
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import load
from server import WORK, Client, Void, empty, loaded, output, process, wait_until

KUBERNETES_BIN = WORK / "kubernetes/bin"
ENTRIES = "/apis/bench.example.com/v1/namespaces/default/entries"
# An empty list from the watch cache, which answers only once it is filled.
NO_ENTRY = f"{ENTRIES}?resourceVersion=0&fieldSelector=metadata.name%3Dnone"
CREATED = '"uid"'
NGINX = "/usr/sbin/nginx"

ENTRY_SCHEMA = {"type": "object", "properties": {"spec": {
    "type": "object", "required": ["key", "value"],
    "properties": {"key": {"type": "string"}, "value": {"type": "string"}}}}}

ENTRY_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "entries.bench.example.com"},
    "spec": {
        "group": "bench.example.com",
        "names": {"kind": "Entry", "plural": "entries"},
        "scope": "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True,
                      "schema": {"openAPIV3Schema": ENTRY_SCHEMA}}],
    },
}

NGINX_CONFIGURATION = """
daemon off;
user {user};
worker_processes 1;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    keepalive_requests 2000000000;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    scgi_temp_path tmp; uwsgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_protocols TLSv1.3;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        {answer}
    }}
}}
"""
NGINX_FROM_MEMORY = """
        default_type application/json;
        if ($http_authorization != "Bearer {token}") {{ return 401; }}
        return 200 "{body}";
"""


def _free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def _credentials(folder: Path, port: int) -> Client:
    """Writes key.pem and certificate.pem, and returns a client that trusts them."""
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
         "-keyout", "key.pem", "-out", "certificate.pem"],
        cwd=folder, check=True, capture_output=True)
    return Client(port, folder / "certificate.pem", secrets.token_hex(24))


def _wait_for(child: subprocess.Popen[str], client: Client, path: str) -> None:
    wait_until(lambda: child.poll() is not None or client.answers(path), path)
    if child.returncode is not None:
        raise Void(f"the peer exited with {child.returncode}; its log is in {WORK}")


def install_kubernetes() -> None:
    if all((KUBERNETES_BIN / name).exists() for name in ("etcd", "kube-apiserver", "kubectl")):
        return
    installer = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not installer:
        sys.exit("Installing kube-apiserver and etcd needs micromamba, mamba or conda on PATH.")
    shutil.rmtree(KUBERNETES_BIN.parent, ignore_errors=True)
    subprocess.run([installer, "create", "--yes", "--quiet", "--prefix", KUBERNETES_BIN.parent,
                    "--override-channels", "--channel", "conda-forge",
                    "etcd", "kubernetes-client", "kubernetes-server"],
                   check=True, stdout=sys.stderr)


def kubernetes_version() -> str:
    server = output(KUBERNETES_BIN / "kube-apiserver", "--version").split()[-1]
    etcd = output(KUBERNETES_BIN / "etcd", "--version").split()[2]
    return f"kube-apiserver {server} with etcd {etcd}"


def nginx_version() -> str:
    return "nginx " + output(NGINX, "-v").split("/")[1]


@contextlib.contextmanager
def kubernetes(store: Path) -> Iterator[Client]:
    """
    kube-apiserver on one etcd member, with the kind Entry. What differs from the defaults favours
    it: no authorization, and no limit on requests in flight.
    """
    port, etcd_port, etcd_peer_port = _free_ports(3)
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    client = _credentials(store, port)
    (store / "tokens.csv").write_text(f"{client.token},bench,bench,system:masters\n")
    etcd: list[str | Path] = [
        KUBERNETES_BIN / "etcd", "--data-dir=etcd", f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls=http://127.0.0.1:{etcd_peer_port}"]
    api: list[str | Path] = [
        KUBERNETES_BIN / "kube-apiserver", f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1", f"--secure-port={port}", "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",  # the only kind that takes a loopback address
        "--tls-cert-file=certificate.pem", "--tls-private-key-file=key.pem",
        "--token-auth-file=tokens.csv", "--authorization-mode=AlwaysAllow",
        f"--service-account-issuer={client.origin}", "--service-account-key-file=certificate.pem",
        "--service-account-signing-key-file=key.pem", "--enable-priority-and-fairness=false",
        "--max-requests-inflight=0", "--max-mutating-requests-inflight=0"]

    is_new = not (store / "etcd").exists()
    with process(etcd, cwd=store), process(api, cwd=store) as child:
        _wait_for(child, client, "/readyz")
        if is_new:
            client.json("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                        ENTRY_DEFINITION)
            time.sleep(6)  # it delays creates until their definition is five seconds old
        _wait_for(child, client, NO_ENTRY)
        yield client
        child.kill()  # its state is all in etcd, and a polite stop is slow


def entry_spec() -> dict[str, str]:
    """What both sides store: a random key and 64 bytes."""
    return {"key": secrets.token_hex(8), "value": secrets.token_hex(32)}


def kubernetes_creates(client: Client, count: int) -> list[str]:
    return [client.request("POST", ENTRIES, {
        "apiVersion": "bench.example.com/v1", "kind": "Entry",
        "metadata": {"name": secrets.token_hex(8)}, "spec": entry_spec()}) for _ in range(count)]


def kubernetes_store(entries: int) -> Path:
    def fill(store: Path) -> None:
        with kubernetes(store) as client:
            load.send_all(client, kubernetes_creates(client, entries), CREATED)

    return loaded(f"kubernetes-{entries}", fill)


def _check_cached(client: Client, path: str) -> None:
    def etcd_reads() -> list[str]:
        return re.findall(r'^etcd_requests_total.*"(?:get|list)".*entries.*$',
                          client.text("GET", "/metrics"), re.MULTILINE)

    before = etcd_reads()
    client.text("GET", path)
    if not before or etcd_reads() != before:
        raise Void(f"kube-apiserver's metrics do not show that its cache served {path}")


def cached_page(client: Client) -> str:
    """The path of a page of 100 that kube-apiserver serves from its cache."""
    version = client.json("GET", NO_ENTRY)["metadata"]["resourceVersion"]
    path = f"{ENTRIES}?limit=100&resourceVersion={version}&resourceVersionMatch=Exact"
    _check_cached(client, path)
    return path


def cached_reads(client: Client) -> list[str]:
    """A path for each object, that kube-apiserver serves from its cache."""
    paths = [f"{ENTRIES}/{item['metadata']['name']}?resourceVersion=0"
             for item in client.json("GET", f"{ENTRIES}?resourceVersion=0")["items"]]
    _check_cached(client, paths[0])
    return paths


@contextlib.contextmanager
def nginx(files: Path | None = None) -> Iterator[Client]:
    """One worker. It serves those files, or checks the token and sends 600 bytes from memory."""
    folder = empty(WORK / "nginx")
    client = _credentials(folder, *_free_ports(1))
    answer = f'root "{files}"; open_file_cache max=100; location = / {{ return 200; }}' if files \
        else NGINX_FROM_MEMORY.format(token=client.token, body="x" * 600)
    client.token = "" if files else client.token
    (folder / "nginx.conf").write_text(
        NGINX_CONFIGURATION.format(user=getpass.getuser(), port=client.port, answer=answer))
    with process([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as child:
        _wait_for(child, client, "/")
        yield client
