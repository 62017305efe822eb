"""libtako as installed, used by programs that are built outside the checkout."""

import os
import re
import shutil
import subprocess
import threading
from types import SimpleNamespace

import pytest

from lib.cli import Tako
from lib.host import BIN, ROOT
from lib.proxy import is_change
from lib.waiting import PATIENCE


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BIN.parent, "--component", "client", "--prefix", prefix)
    sanitizers = re.search(r"^TAKO_SANITIZE:\w+=(.*)", (BIN.parent / "CMakeCache.txt").read_text(),
                           re.MULTILINE)[1]
    return SimpleNamespace(prefix=prefix, lib=next(prefix.rglob("libtako.a")).parent,
                           source=shutil.copytree(ROOT / "examples/client", prefix / "source"),
                           flags=f"-fsanitize={sanitizers}" if sanitizers else "")


def test_a_program_built_with_pkg_config_creates_a_resource(installed, host, tmp_path):
    env = {**Tako(tmp_path, host).env, "PKG_CONFIG_PATH": str(installed.lib / "pkgconfig"),
           "LD_LIBRARY_PATH": str(installed.lib)}
    output("sh", "-c", f"cc -std=c11 -Wall -Wextra -Wpedantic -Werror {installed.flags} create.c "
           "$(pkg-config --cflags --libs tako) -o create", cwd=installed.source, env=env)
    said = output(installed.source / "create", "hello", '{"key": "k", "value": "welcome"}', env=env)
    [resource] = host.api.resources(name="hello")
    assert said == f"{resource['uid']} holds welcome\n"


def test_only_the_api_is_exported(installed):
    headers = "".join(path.read_text() for path in (installed.prefix / "include/tako").iterdir())
    declared = set(re.findall(r"^TAKO_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    for arguments in (["-g", "libtako.a"], ["-D", "libtako.so"]):
        names = output("nm", "--defined-only", "-j", *arguments, cwd=installed.lib).split()
        assert {name for name in names if not name.endswith(":")} == declared
    assert (installed.prefix / "share/man/man1/tako-create.1").exists()


def test_a_program_built_with_cmake_keeps_many_in_flight(installed, host, new_proxy, tmp_path):
    build, journal = tmp_path / "build", tmp_path / "journal"
    output("cmake", "-S", installed.source, "-B", build, "-G", "Ninja",
           f"-DCMAKE_PREFIX_PATH={installed.prefix}", f"-DCMAKE_C_FLAGS={installed.flags}")
    output("cmake", "--build", build)
    proxy = new_proxy(host)
    command = [build / "create_many", "400", journal]
    env = Tako(tmp_path, proxy).env
    all_in_flight = threading.Barrier(64 + 1)
    killed = threading.Event()

    def hold(request, forward):
        forward(request)
        all_in_flight.wait(PATIENCE)
        killed.wait(PATIENCE)

    proxy.use(hold, is_change, times=64)
    with subprocess.Popen(command, env=env) as process:
        all_in_flight.wait(PATIENCE)
        process.kill()
    killed.set()
    [segment] = os.listdir(journal)
    assert (journal / segment).read_text().count('"action"') == 256, "one batch, and no more"

    assert output(*command, env=env) == "400 made, 256 already there, 0 failed\n"
    assert [resource["generation"] for resource in host.api.resources()] == [1] * 400
    assert os.listdir(journal) == []
