"""Code that takes too much ends at a limit, with a reason, and the rest goes on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.apps import App
from lib.host import Host
from lib.sandboxes import is_alive, logged, refusal, routes, started_by, workerds
from lib.waiting import eventually

CODE = routes(
    "let count = 0;",
    count="return ++count",
    loop="console.log('looping'); for (;;);",
    promises="ctx.waitUntil(scheduler.wait(1).then(async () => { for (;;) await null }))",
    # More than the limit in all, but with pauses.
    pieces="""for (const end = Date.now() + 2000; Date.now() < end; await scheduler.wait(1))
        for (let i = 0; i < 2e7; i++) count ^= i;""",
    recurse="const f = () => f() + 1; try { f() } catch (error) { return error.name }",
    heap="for (const kept = [];;) kept.push(new Array(1e5).fill(1.5))",
    buffers="for (const kept = [];;) kept.push(new Uint8Array(1e6).fill(1))",
    wasm="""const memory = new WebAssembly.Memory({initial: 8000});
        new Uint8Array(memory.buffer).fill(1);
        await scheduler.wait(60000);
        return memory.buffer.byteLength""",
)


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"), {"workers": {"cpuSeconds": 1, "memoryMiB": 32}})
    try:
        yield host.start()
    finally:
        host.close()


def test_endless_code_is_stopped_while_others_answer(strict):
    api = strict.api.new_space()
    looping, unawaited, steady, other = (App(api).deploy(CODE) for _ in range(4))
    pids = [started_by(strict, app) for app in (looping, unawaited, steady, other)]

    with ThreadPoolExecutor() as pool:
        stuck, slow = pool.submit(looping.fetch, "/loop"), pool.submit(steady.fetch, "/pieces")
        unawaited.fetch("/promises")
        logged(looping, "looping")
        assert other.fetch("/count").json() == 1
        assert (stuck.result().status, slow.result().status) == (500, 200)
    for app in looping, unawaited:
        logged(app, "1 s of CPU time without a pause, and was stopped (workers.cpuSeconds)")
        assert app.fetch("/count").json() == 1
    eventually(lambda: [is_alive(pid) for pid in pids] == [False, False, True, True])
    assert looping.worker["uid"] in strict.log


def test_endless_recursion_is_an_ordinary_error(strict):
    assert App(strict.api.new_space()).deploy(CODE).fetch("/recurse").json() == "RangeError"


def test_an_endless_start_is_refused(strict):
    name, message = refusal(App(strict.api.new_space()), "for (;;);")
    assert name == "limit_exceeded" and "top-level code ran for 1 s" in message


@pytest.mark.parametrize("hog", ["heap", "buffers", "wasm"])
def test_a_memory_hog_is_stopped(strict, hog):
    app = App(strict.api.new_space()).deploy(CODE)
    assert app.fetch(f"/{hog}").status == 500
    logged(app, "workers.memoryMiB")
    assert app.fetch("/count").json() == 1


def test_past_the_limit_on_processes_the_longest_idle_gives_way(new_host):
    host = new_host({"workers": {"maxProcesses": 2}})
    api = host.api.new_space()
    a, b, c = (App(api).deploy(CODE) for _ in range(3))
    for app, count in (a, 1), (b, 1), (a, 2), (c, 1), (a, 3), (b, 1), (c, 1):
        assert app.fetch("/count").json() == count
        assert len(workerds(host)) <= 2
