"""The manual's commands that use a Host. docs/development.md says how a block is marked."""

import json
import os
import re
import shlex
import shutil
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

import pytest

from client.test_trust_signer import POLICY, Sigstore
from lib.cli import Tako
from lib.host import BIN, ROOT, Host, run
from lib.manual import DEVELOPS, PAGES, Shell, blocks
from lib.postgres import Postgres, program
from lib.tofu import PROGRAM as TOFU
from lib.waiting import eventually

pytestmark = pytest.mark.skipif(BIN.parent.name != "release", reason="needs the release build")

# These go on from where another page ends.
SEQUELS = {"docs/cluster.md": ["docs/cluster-apps.md"], "docs/packages.md": ["docs/v1.md"]}
# test_install.py types that one.
FIRST_PAGES = [page for page in PAGES if page not in sum(SEQUELS.values(), ["docs/install.md"])]

SERVES = re.compile(r"(takod|scripts/run)( --|$)")


def host_commands(block):
    """test_checkout.py types the others."""
    return [command for command in block.commands() if not DEVELOPS.match(command)]


def copy_checkout(folder):
    """Already built: scripts/test has run scripts/build, and other tests are using its result."""
    for name in "examples", "scripts":
        shutil.copytree(ROOT / name, folder / name,
                        ignore=shutil.ignore_patterns("node_modules", ".terraform*", "*.tfstate*"))
    (folder / "scripts/build").write_text("#!/bin/sh\n")
    (folder / "build/release/bin").mkdir(parents=True)
    for path in [BIN.parent / "cmake_install.cmake", *BIN.iterdir()]:
        (folder / "build/release" / path.relative_to(BIN.parent)).symlink_to(path)


class Reader:
    """In a copy of the checkout, logged in to a Host with the example Forms."""

    def __init__(self, home, stack):
        self.folder, self.stack, self.serving = home / "tako", stack, False
        copy_checkout(self.folder)
        (home / "etc").mkdir()
        (home / "etc/config.yaml").touch()
        (home / "bin").mkdir()
        (home / "bin/tofu").symlink_to(TOFU)
        (home / "bin/psql").symlink_to(program("psql"))
        (home / ".curlrc").write_text("fail-with-body\n")
        ports = Host(self.folder)
        stack.callback(ports.close)
        self.port, self.gateway_port = ports.reserve_port(), ports.reserve_port()
        # What the pages say of the reader's machine, and what stands for it here.
        self.stand_ins = {
            "localhost:8443": f"localhost:{self.port}", ":8444": f":{self.gateway_port}",
            "/etc/tako": f"{home}/etc", "/var/lib/tako": f"{self.folder}/data",
            "/var/backups": f"{home}/backups", "-o tako -g tako ": "",
            "sudo -u postgres ": "PGUSER=postgres PGPASSWORD=$SUPERUSER_PASSWORD ",
            "sudo -u tako ": "", "sudo ": ""}
        env = {name: value for name, value in Tako(home).env.items()
               if not name.startswith(("PG", "TF_"))}
        env.update(PATH=f"{BIN}:{home}/bin:{os.environ['PATH']}", CHECKPOINT_DISABLE="1",
                   TF_CLI_ARGS_apply="-auto-approve", PGHOST=str(home))
        # Where workerd has been downloaded to.
        env["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        self.shell = Shell(self.folder, env, home / "transcript")
        stack.callback(self.shell.close)
        stack.callback(self.stop)
        self.serve("takod --example-forms")
        self.shell.ok(self.local("tako login https://localhost:8443 --ca data/ca.pem"
                                 " --token-file data/admin.token"))

    def local(self, text):
        return re.sub("|".join(map(re.escape, self.stand_ins)),
                      lambda found: self.stand_ins[found[0]], text)

    def add_database_server(self):
        """db.internal, on loopback, with its certificate where the pages have its CA's."""
        server = Postgres()
        shutil.copy(server.use_tls("db.internal"), self.local("/etc/tako/db-ca.pem"))
        self.stack.enter_context(server)
        self.stack.callback(self.stop)
        self.shell.ok(f"export PGHOST=db.internal PGHOSTADDR=127.0.0.1 PGPORT={server.port};"
                      f" SUPERUSER_PASSWORD={server.password}")

    @cached_property
    def sigstore(self):
        sigstore = Sigstore(self.folder.parent)
        (self.folder / "root.json").write_text(json.dumps(sigstore.root()))
        (self.folder / "policy.json").write_text(json.dumps(POLICY))
        return sigstore

    def sign(self, name):
        """As the publisher of the checkpoint NAME.json, or of the package NAME."""
        path = f"{name}/package-index.json" if (self.folder / name).is_dir() else f"{name}.json"
        bundle = self.sigstore.bundle(self.shell.ok(f"tako package canonical {path}").encode())
        (self.folder / f"{name}.sigstore.json").write_text(json.dumps(bundle))

    def serve(self, command):
        """As in another terminal, in place of the Host before it."""
        self.stop()
        log = self.folder.parent / "takod.log"
        log.write_text("")
        self.shell.ok(f"{command} --listen 127.0.0.1:{self.port}"
                      f" --gateway 127.0.0.1:{self.gateway_port} >>'{log}' 2>&1 & takod_pid=$!")
        eventually(lambda: "Tako is ready" in log.read_text()
                   or self.shell.run("kill -0 $takod_pid")[0], command)
        self.serving = "Tako is ready" in log.read_text()
        assert self.serving, log.read_text()

    def stop(self):
        if self.serving:
            self.serving = False
            self.shell.ok("kill $takod_pid && wait $takod_pid")

    def type(self, command, marks):
        bare = re.sub(r" +#.*", "", command)
        for name in re.findall(r"(\w+)\.sigstore\.json", command):
            self.sign(name)
        if command == "systemctl stop takod":
            self.stop()
        elif command in ("systemctl start takod", "systemctl restart takod"):
            self.serve(self.local("takod --data /var/lib/tako --config /etc/tako/config.yaml"))
        elif SERVES.match(bare):
            self.serve(bare)
        elif "soon" in marks:
            eventually(lambda: self.shell.run(command)[0] == 0, command)
        else:
            return self.shell.run(command)
        return 0, ""

    def follow(self, block):
        if "file" in block.marks:
            (self.folder / self.local(block.marks["file"])).write_text(self.local(block.text))
        if "stopped" in block.marks:
            self.stop()
        commands = host_commands(block)
        printed = ""
        for number, command in enumerate(commands, 1):
            status, output = self.type(self.local(command), block.marks)
            expected = int(block.marks.get("status", 0)) if number == len(commands) else 0
            assert status == expected, f"{command}\n{output}"
            printed += output
        assert not commands or self.local(block.output) in printed, printed


@pytest.mark.parametrize("page", FIRST_PAGES, ids=lambda page: Path(page).stem)
def test_a_page_runs(page, tmp_path):
    shown = [block for name in [page, *SEQUELS.get(page, [])] for block in blocks(ROOT / name)]
    commands = [command for block in shown for command in host_commands(block)]
    if not commands:
        return
    with ExitStack() as stack:
        reader = Reader(tmp_path, stack)
        if any(re.search(r"postgres://|psql", command) for command in commands):
            reader.add_database_server()
        for block in shown:
            reader.follow(block)


@cache
def usage(name, *words):
    """The program's help, for the longest command that the words begin with."""
    if name == "takod":
        text = run("takod", "--help").stdout
        assert not words or f"\n  {words[0]} " in text, f"takod has no {words[0]}"
        return text
    result = run("tako", "help", *words)
    assert result.returncode == 0 or len(words) > 1, result.stderr
    return usage(name, *words[:-1]) if result.returncode else result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: Path(page).stem)
def test_a_command_in_a_sentence_exists(page):
    for command in re.findall(r"`(takod? [^`]+)`", (ROOT / page).read_text()):
        for path in re.findall(r"(?<![\w/])(?:scripts|tests|bench|examples)/[\w./-]+", command):
            assert (ROOT / path).exists(), command
        name, *words = shlex.split(command.partition(" && ")[0], comments=True)
        known = usage(name, *takewhile(re.compile(r"[a-z][a-z1-]*").fullmatch, words))
        for option in filter(re.compile(r"--\w").match, words):
            assert re.search(re.escape(option) + r"(?![\w-])", known), command
