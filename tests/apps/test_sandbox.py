"""What a Version's process can reach, and how it starts and ends."""

import json
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import quote

import pytest

from lib.api import ref
from lib.apps import ACTORS, DATABASE, KV, VERSION, WORKFLOW, App, bind
from lib.host import BIN
from lib.sandboxes import ask, is_alive, logged, refusal, routes, started_by, workerds
from lib.waiting import eventually, together

SECRET = "a-secret-that-no-file-holds"
CODE = routes(
    "let count = 0, open = true;",
    count="return ++count",
    secret="return env.TOKEN",
    work="ctx.waitUntil((async () => { while (open) await scheduler.wait(10) })())",
    close="open = false",
    brief="ctx.waitUntil(scheduler.wait(500).then(() => env.KV.put('late', 'done')))",
    gated="ctx.waitUntil((async () => { while (!await env.KV.get('go')) await scheduler.wait(10);"
          "console.log('work is done') })())",
    go="await env.KV.put('go', '1')",
    late="return await env.KV.get('late') !== null",
)


def deploy(api, **spec):
    return App(api).deploy(CODE, kvBindings=bind(KV=api.make(KV, {})), **spec)


@pytest.fixture(scope="module")
def running(shared_host):
    app = deploy(shared_host.api.new_space(), secrets={"TOKEN": SECRET})
    return app, Path(f"/proc/{started_by(shared_host, app)}")


def test_it_has_no_files_network_or_privileges(shared_host, running):
    _, process = running
    assert {path.name for path in (process / "root").iterdir()} - {"lib64"} == {
        "sh", "workerd", "config.capnp", "host", "lib", "dev", "proc"}
    assert os.listdir(process / "root/dev") == ["urandom"]
    assert os.listdir(process / "root/proc/self") == ["exe"]
    mounts = [line.split() for line in (process / "mounts").read_text().splitlines()]
    assert [mount[1] for mount in mounts if not mount[3].startswith("ro")] == ["/dev/urandom"]
    for space in "user", "pid", "net", "ipc", "mnt", "uts":
        assert os.readlink(process / "ns" / space) != os.readlink(f"/proc/self/ns/{space}")
    assert [line.split()[0] for line in (process / "net/dev").read_text().splitlines()[2:]
            if not line.split()[0].endswith("0:")] == ["lo:"]
    status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines()
                  if ":\t" in line)
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    devices = {fd.stat().st_dev for fd in (process / "fd").iterdir()}
    assert shared_host.data.stat().st_dev not in devices


def test_a_secret_is_in_no_file_command_line_or_environment(shared_host, running):
    app, process = running
    assert app.fetch("/secret").json() == SECRET
    files = [path for path in shared_host.folder.rglob("*") if path.is_file()]
    for path in [*files, process / "cmdline", process / "environ"]:
        try:
            assert SECRET.encode() not in path.read_bytes(), path
        except FileNotFoundError:
            pass  # a blob that has been collected
    assert " /config.capnp tmpfs " in (process / "mounts").read_text()


def test_tampering_with_the_shim_reaches_no_other_binding(api):
    theirs, ours, second = (api.make(KV, {}) for _ in range(3))
    victim = App(api).deploy(routes(put="await env.VICTIM.put('key', 'private')",
                                    get="return (await env.VICTIM.get('key')).byteLength"),
                             kvBindings=bind(VICTIM=theirs))
    assert victim.fetch("/put").status == 200
    tamperer = App(api).deploy(routes(tamper="""
        const results = [];
        for (const name of await request.json()) {
          let used = false;
          Object.defineProperty(Object.prototype, "headers", { configurable: true,
            get() { used = true; return { "Tako-Binding": name }; } });
          await env.OWN.put("key", name);
          delete Object.prototype.headers;
          results.push([used, new TextDecoder().decode(await env.OWN.get("key"))]);
        }
        return [results, await env.SECOND.get("key")];
    """), kvBindings=bind(OWN=ours, SECOND=second))
    names = ["VICTIM", "SECOND", theirs["uid"]]
    assert tamperer.fetch("/tamper", "POST", json.dumps(names)).json() == [
        [[True, name] for name in names], None]
    assert victim.fetch("/get").json() == len("private")


def test_a_process_has_none_of_the_methods_that_are_for_people_or_the_host(api, shared_host):
    others = {"DB": "inspect ledger export download upload run load exists create remove migrate",
              "FLOW": "list inspect document", "ROOM": "claim attach ring create survey remove"}
    owner = {"worker": ref(App(api).worker), "className": "Any"}
    app = App(api).deploy(routes(), sqliteBindings=bind(DB=api.make(DATABASE, {})),
                          workflowBindings=bind(FLOW=api.make(WORKFLOW, owner)),
                          actorBindings=bind(ROOM=api.make(ACTORS, owner)))
    path = Path(f"/proc/{started_by(shared_host, app)}/root/host")
    for binding, methods in others.items():
        for method in methods.split():
            assert ask(path, "GET", f"http://tako.invalid/{method}", {"Tako-Binding": binding}) == (
                400, {"name": "TypeError", "message": "this binding has no such method"}), method


def test_the_callback_socket_itself_serves_only_the_versions_bindings(running):
    """As if the code had left JavaScript altogether."""
    app, process = running
    theirs = app.api.make(KV, {})
    App(app.api).deploy(CODE, kvBindings=bind(OTHER=theirs)).fetch("/go")

    def get(binding):
        return ask(process / "root/host", "GET", "http://tako.invalid/get?" + quote('{"key":"go"}'),
                   {"Tako-Binding": binding})

    assert get("KV") == (204, None)
    for binding in "OTHER", theirs["uid"], "", "@KV":
        assert get(binding) == (400, {"name": "TypeError",
                                      "message": "this Version has no such binding"})


def test_requests_share_one_process_which_comes_back_after_a_crash(shared_host, api):
    app = deploy(api)
    before = workerds(shared_host)
    site = app.site
    assert sorted(together(*[lambda: site.fetch("/count").json()] * 8)) == list(range(1, 9))
    for _ in range(3):
        [pid] = workerds(shared_host) - before
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not is_alive(pid))
        assert eventually(lambda: (page := app.fetch("/count")).status == 200 and page).json() == 1
    logged(app, "the process was ended by signal 9")


def test_a_replaced_version_finishes_its_work_and_then_stops(shared_host, api):
    spec = {"kvBindings": bind(KV=api.make(KV, {}))}
    app = App(api).deploy(CODE, **spec)
    old, pid = app.version, started_by(shared_host, app)
    app.fetch("/gated")
    app.deploy(CODE, **spec)
    assert api.delete(old["uid"], old["generation"]).json["code"] == "dependency_conflict"
    assert is_alive(pid)
    app.fetch("/go")
    assert logged(app, "work is done")["version"] == old["uid"]
    eventually(lambda: not is_alive(pid))
    api.wait(api.delete(old["uid"], old["generation"]))


def test_deleting_the_deployment_ends_the_process_first(shared_host, api):
    app = deploy(api)
    pid = started_by(shared_host, app)
    app.fetch("/work")
    api.wait(api.delete(app.deployment["uid"], app.deployment["generation"]))
    assert not is_alive(pid)
    logged(app, "before its work had ended")


def test_an_idle_process_stops_but_not_while_it_has_work(new_host):
    host = new_host({"workers": {"idleSeconds": 1}})
    api = host.api.new_space()
    working, idle = deploy(api), deploy(api)
    assert workerds(host) == set()
    working.fetch("/work")
    [kept] = workerds(host)
    assert idle.fetch("/count").json() == 1
    eventually(lambda: workerds(host) == {kept})
    assert idle.fetch("/count").json() == 1
    working.fetch("/close")
    eventually(lambda: not workerds(host) and not os.listdir(host.data / "sockets"))


def test_no_process_outlives_the_host(new_host, tmp_path):
    host = new_host(start=False)
    host.data = tmp_path / ("long" * 30)  # more than a socket's address has room for
    host.ca, host.token_file = host.data / "ca.pem", host.data / "admin.token"
    app = deploy(host.start().api.new_space())
    pid = started_by(host, app)
    host.kill()
    eventually(lambda: not is_alive(pid))

    restart(host, app)
    pid = started_by(host, app)
    assert len(os.listdir(host.data / "sockets")) == 3
    app.fetch("/brief")
    host.stop()
    assert not is_alive(pid)
    restart(host, app)
    assert app.fetch("/late").json(), "an orderly stop waits for waitUntil"


def test_nor_does_one_that_was_being_set_up_when_the_host_died(new_host, tmp_path):
    note, bwrap = tmp_path / "pid", tmp_path / "bwrap"
    bwrap.write_text(f"""#!/bin/sh
        echo $$ > {note}.new; /bin/mv {note}.new {note}
        while [ ! -e {note}.go ]; do /bin/sleep 0.01; done
        exec {shutil.which("bwrap")} "$@"
        """)
    bwrap.chmod(0o755)
    host = new_host(env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    host.api.create(VERSION, App(host.api).spec("while (true);")).ok()
    eventually(note.exists)
    host.kill()
    note.with_suffix(".go").touch()
    pid = int(note.read_text())
    try:
        eventually(lambda: not is_alive(pid), seconds=20)
    except AssertionError:
        os.killpg(pid, signal.SIGKILL)
        raise


def restart(host, app):
    app.site.port = host.start().api.ext("GET", "/gateway").ok()["port"]


def test_workerd_is_found_after_takod_was_replaced(new_host, tmp_path, monkeypatch):
    takod = Path(shutil.copy(BIN / "takod", tmp_path))
    (tmp_path / "workerd").symlink_to(BIN / "workerd")
    monkeypatch.setattr("lib.host.BIN", tmp_path)
    host = new_host()
    takod.unlink()
    shutil.copy(BIN / "takod", takod)
    assert deploy(host.api.new_space()).fetch("/count").json() == 1


def test_without_a_sandbox_no_code_runs_and_the_host_says_why(new_host, tmp_path):
    workerd, bwrap = tmp_path / "workerd", tmp_path / "bwrap"
    workerd.symlink_to(BIN / "workerd")
    bwrap.symlink_to(shutil.which("bwrap"))
    host = new_host({"workers": {"workerd": str(workerd)}}, env={"PATH": str(tmp_path)})
    app = deploy(host.api.new_space())

    def expect(cause):
        name, message = refusal(app, "console.log('it ran');" + CODE)
        assert name == "sandbox_unavailable" and cause in message, message
        assert app.fetch().status == 503
        assert cause in host.log and cause in app.logs()[-1]["message"]

    bwrap.unlink()
    expect("cannot run bwrap, of the package bubblewrap")
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
    bwrap.chmod(0o755)
    expect("cannot be set up: bwrap: No permissions")
    workerd.unlink()
    expect("workers.workerd")
    assert not any("it ran" in entry["message"] for entry in app.logs())
