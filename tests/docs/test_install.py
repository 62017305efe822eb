"""Both ways of docs/install.md, and the service that they lead to, in a copy of the machine."""

import json
import os
import re

import pytest

from lib.host import ROOT
from lib.machine import machine
from lib.manual import blocks

PAGE = ROOT / "docs/install.md"
UNIT = "/etc/systemd/system/multi-user.target.wants/takod.service"


@pytest.fixture
def shell():
    """On a machine that has never had Tako, and lets a package start its service."""
    with machine("build", "test") as shell:
        shell.ok("""rm -f /usr/sbin/policy-rc.d
            dpkg --purge tako; userdel --force tako
            rm -rf /var/lib/tako{,.old} /var/backups/tako /etc/tako /etc/default/takod \\
              /usr/local/{bin,lib,libexec,lib/systemd/system}/*tako*
            echo 'Defaults env_keep+=XDG_CACHE_HOME' >>/etc/sudoers  # where workerd is
            rm -f /var/lib/man-db/auto-update  # which would index every page""")
        # No reader restarts a service five times in ten seconds, but a test may.
        shell.write("/etc/systemd/system/service.d/often.conf", "[Unit]\nStartLimitBurst=100\n")
        yield shell


def follow(shell, shown):
    assert shown
    for block in shown:
        if path := block.marks.get("file"):
            shell.write(path, block.text)
        for command in block.commands():
            shell.ok(command)


def install(shell, but):
    follow(shell, [block for block in blocks(PAGE) if block.section != but])
    assert shell.ok("systemctl is-enabled takod; systemctl is-active takod") == "enabled\nactive\n"
    assert "hello" in shell.ok("cat /var/lib/tako/text-files/*")


def main_pid(shell):
    return int(shell.ok("systemctl show --value --property MainPID takod"))


def check_confined(shell):
    """In a container, systemd passes over a limit that it cannot set."""
    def status(pid):
        return dict(re.findall(r"(\w+):\t(.*)", shell.ok(f"cat /proc/{pid}/status")))

    pid = main_pid(shell)
    host = status(pid)
    assert host["Uid"].split() == shell.ok("id -u tako").split() * 4
    assert (int(host["CapBnd"], 16), host["NoNewPrivs"]) == (0, "1")
    assert int(host["Seccomp_filters"]) > int(status(1)["Seccomp_filters"])
    shell.ok("touch /home/private /tmp/private")
    for hidden in "/home/private", "/tmp/private":
        assert not shell.file(f"/proc/{pid}/root{hidden}").exists()
    for folder in "/etc", "/usr", "/var/lib":
        assert "Read-only" in shell.run(f"touch /proc/{pid}/root{folder}/new")[1]


class Guestbook:
    """A Worker with a note in its database."""

    def __init__(self, shell):
        self.shell = shell
        shell.ok("ADMIN_KEY=key tako deploy examples/guestbook -o json >~/deployed")
        self.url = json.loads(shell.ok("cat ~/deployed"))["url"]
        self.call("notes", "-F name=Ada -F message=First")

    def call(self, path, options=""):
        return self.shell.ok(f"curl -sS --fail-with-body --cacert ca.pem {options}"
                             f" {self.url.rstrip('/')}/api/{path}")

    def check(self):
        assert '"First"' in self.call("book")


def upgrade(shell):
    """To the same files, under a later version."""
    before, config = main_pid(shell), shell.ok("cat /etc/tako/config.yaml")
    version = shell.ok("dpkg-query -Wf '${Version}' tako")
    shell.ok(f"dpkg-deb --raw-extract build/release/tako_{version}_*.deb ~/next")
    shell.ok("sed -i '/^Version:/s/$/+1/' ~/next/DEBIAN/control")
    shell.ok("dpkg-deb -Znone --build ~/next && dpkg --install ~/next.deb")
    assert main_pid(shell) not in (0, before)
    assert shell.ok("cat /etc/tako/config.yaml") == config


def remove(shell):
    files = [shell.file(path) for path in shell.ok("dpkg --listfiles tako").splitlines()]
    files = [path for path in files if "tako" in path.name or not path.is_dir()]
    shell.ok("dpkg --remove tako")
    assert shell.run("pgrep -a -u tako") == (1, "")
    assert shell.file("/etc/tako/config.yaml").exists()
    assert "warning" not in shell.ok("dpkg --purge tako")
    assert [path for path in [*files, shell.file(UNIT)] if os.path.lexists(path)] == []
    assert shell.ok("systemctl list-units --all --no-legend 'tako*'") == ""
    assert shell.ok("stat -c %U:%a /var/lib/tako /var/lib/tako/tako.db") == "tako:700\ntako:600\n"


def test_the_package_from_install_to_purge(shell):
    install(shell, but="From source")
    check_confined(shell)
    app = Guestbook(shell)

    table = re.findall(r"^\|.*\| `(sudo .*)` \|$", PAGE.read_text(), re.M)
    assert table
    for command in table:
        shell.ok(command)
        app.check()
    follow(shell, [block for block in blocks(ROOT / "docs/operations.md")
                   if block.section == "Backup"])
    app.check()
    upgrade(shell)
    app.check()
    remove(shell)


def test_from_source_and_on_port_443(shell):
    install(shell, but="As a package")
    check_confined(shell)
    assert ":8444" in Guestbook(shell).url

    [row] = re.findall(r"^\| a port below 1024 .*", PAGE.read_text(), re.M)
    shell.write("/etc/systemd/system/takod.service.d/override.conf",
                "\n".join(["[Service]", *re.findall(r"`(.*?)`", row), ""]))
    shell.ok("systemctl daemon-reload && systemctl restart takod")
    assert ":8444" not in Guestbook(shell).url
