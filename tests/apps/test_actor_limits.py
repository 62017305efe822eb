"""An Actor's time limits at their defaults, on clocks that the test sets."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lib.actors import Stage
from lib.clocks import Clocks
from lib.sandboxes import logged
from lib.waiting import eventually
from lib.websocket import close_frame

pytestmark = pytest.mark.sqlite  # on PostgreSQL, a leap of the clock ends the node's lease

PLAYS = """
const hang = async (name, { turn }) => {
  turn.signal.onabort = () => note("aborted", name);
  note("began", name);
  while (!notes.go) await sleep(20);
};
hooks.start = (scene) => scene.id === scene.env.ACTORS.idFromName("start") && hang("start", scene);
hooks.alarm = (scene) => !notes.began?.includes("alarm") && hang("alarm", scene);
hooks.end = (scene) => hang(scene.event.code === 1000 ? "socketClose" : "socketError", scene);
Object.assign(acts, {
  join: async ({ sockets, request }) => (await sockets.accept(request)).response,
  ring: ({ alarm }) => alarm.set(0),
  hang: (scene) => hang(scene.argument, scene),
  go: () => note("go"),
  async grinds() {
    for (console.log("grinding");; await sleep(0)) for (let i = 0; i < 1e6; i++);
  },
});
"""
CALLBACKS = ["alarm", "socketClose", "socketError", "socketMessage"]


@pytest.fixture
def timed(new_host):
    host = new_host({"workers": {"idleSeconds": 86400}}, start=False)
    clocks = Clocks(host)
    stage = Stage(host.start().api, PLAYS)
    assert stage.notes("began") == []  # its processes start by the real clock
    return stage, clocks


def test_start_has_30_seconds_a_callback_15_minutes_and_a_request_no_limit(timed):
    stage, clocks = timed
    talker, closer, lost = [stage.connect(name) for name in "abc"]

    def aborted_at(milliseconds, count):
        clocks.ahead.value = milliseconds
        stage.notes("began")  # a whole event, behind whatever this has set off
        return sorted(stage.notes("aborted", count))

    with clocks.held():
        starting, request = stage.begin("/start/version"), stage.begin("/d/hang?fetch")
        stage.act("e", "ring")
        talker.send("hang?socketMessage")
        closer.socket.sendall(close_frame(1000))
        lost.drop()
        stage.notes("began", 6)
        assert aborted_at(29_999, 0) == []
        assert aborted_at(30_000, 1) == ["start"]
        assert starting.getresponse().status == 504
        assert aborted_at(899_999, 1) == ["start"]
        assert aborted_at(900_000, 5) == [*CALLBACKS, "start"]
    assert talker.closing() == (1011, "")

    stage.act("scribe", "go")
    assert request.getresponse().status == 200


def test_an_event_has_30_seconds_of_cpu_time(timed):
    stage, clocks = timed

    def is_answered():
        clocks.spent.value += 5000
        return grinding.done()

    with ThreadPoolExecutor() as pool:
        grinding = pool.submit(stage.fetch, "/a/grinds")
        logged(stage, "grinding")
        eventually(is_answered)
    assert grinding.result().status == 504
    assert "30 s of CPU time" in logged(stage, "workers.cpuSeconds")["message"]
