"""The .deb that scripts/package makes: what is in it, and a Host that runs from it unpacked."""

import configparser
import hashlib
import re
import shlex
import shutil
import subprocess

import pytest

import lib.host
from lib.backup import backup, check
from lib.host import BIN, ROOT

pytestmark = pytest.mark.skipif(BIN.parent.name != "release" or not shutil.which("dpkg-shlibdeps"),
                                reason="needs the release build, and dpkg-dev")


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_control(package, root):
    depends = {item.split()[0] for item in output("dpkg-deb", "-f", package, "Depends").split(",")}
    for library in "libc6", "libcurl", "libgnutls", "libpq5", "libsqlite3-0", "passwd":
        assert any(name.startswith(library) for name in depends), depends

    def files(folder):
        return {path for path in (root / folder).rglob("*")
                if path.is_file() and not path.is_symlink()}

    conffiles = (root / "DEBIAN/conffiles").read_text().split()
    assert {root / name[1:] for name in conffiles} == files("etc")
    assert set((root / "DEBIAN/md5sums").read_text().splitlines()) == {
        f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(root)}"
        for path in files("usr")}


def check_contents(package):
    rows = [line.split() for line in output("dpkg-deb", "-c", package).splitlines()]
    assert {(row[0], row[1]) for row in rows} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")}
    names = {row[5] for row in rows}
    assert names >= {f"./usr/{name}" for name in (
        "bin/takod", "bin/tako", "bin/tako-driver-postgres", "bin/terraform-provider-tako",
        "include/tako/tako.h", "lib/libtako.so.0", "libexec/tako/workerd",
        "share/man/man1/tako.1", "share/doc/tako/docs/install.md",
        "share/doc/tako/drivers/postgres/specification.md")}
    # dpkg would remove on purge what the package lists.
    assert not any(name.startswith("./var") for name in names)


def check_manual(root):
    docs = root / "usr/share/doc/tako"
    links = [(page, link) for page in [docs / "README.md", *docs.glob("docs/**/*.md")]
             for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
    takod = (root / "usr/share/man/man8/takod.8").read_text()
    assert r"\-\-store URL" in takod and "/usr/share/doc/tako/docs" in takod and "@" not in takod


def check_copyright(root):
    """Each licence has its text, and each holder that workerd's own sources name is credited."""
    docs = root / "usr/share/doc/tako"
    text = (docs / "copyright").read_text()
    [(credits, licences)] = re.findall(
        r"^Files: usr/libexec/tako/workerd\nCopyright:((?: .+\n)+)License: (.+)", text, re.M)
    assert set(licences.split(" and ")) == set(re.findall(r": ([\w.-]+)\)$", credits, re.M))
    assert set(licences.split(" and ")) == set(re.findall(r"\n\nLicense: (.+)\n .", text))
    assert "Apache License" in (docs / "LICENSE").read_text()
    holders = set(re.findall(rb"Copyright (?:\([cC]\) )?(?:[\d-]+ )?(?:the )?([A-Z]\w+)[ ,]",
                             (root / "usr/libexec/tako/workerd").read_bytes()))
    assert b"Cloudflare" in holders
    assert [holder for holder in holders if holder.decode() not in credits] == []


def service_command(root):
    """ExecStart, with the shipped options."""
    unit = configparser.ConfigParser()
    unit.read(root / "usr/lib/systemd/system/takod.service")
    service = unit["Service"]
    assert (service["User"], service["StateDirectory"]) == ("tako", "tako")
    defaults = (root / service["EnvironmentFile"].lstrip("-/")).read_text()
    [(name, options)] = [word.split("=", 1) for word in shlex.split(defaults, comments=True)]
    return shlex.split(service["ExecStart"].replace(f"${name}", options))


def test_the_package_is_complete_and_serves(new_host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    package = output(ROOT / "scripts/package", BIN.parent, ".").strip()
    root = tmp_path / "root"
    output("dpkg-deb", "--raw-extract", package, root)
    check_control(package, root)
    check_contents(package)
    check_manual(root)
    check_copyright(root)
    assert service_command(root) == ["/usr/bin/takod", "--data", "/var/lib/tako",
                                     "--config", "/etc/tako/config.yaml"]

    monkeypatch.setattr(lib.host, "BIN", root / "usr/bin")
    host = new_host(args=["--config", str(root / "etc/tako/config.yaml"), "--example-forms"])
    entry = host.api.entry()
    listed = lib.host.run("tako", "list", "-o", "json", env={
        "HOME": str(tmp_path), "TAKO_HOST": host.origin, "TAKO_TOKEN": host.token,
        "TAKO_CA": str(host.ca)})
    assert entry["uid"] in listed.stdout, listed.stderr
    backup(host, tmp_path / "backup")
    assert check(host.data) == []
