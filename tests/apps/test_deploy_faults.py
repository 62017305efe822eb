"""Deploys under load, and with the Host killed at each step."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

from lib.apps import VERSION
from lib.cli import Tako
from lib.deploy import Project
from lib.proxy import Proxy, is_change
from lib.waiting import eventually

COUNTING = """
export default {
  async fetch(request, env) {
    if (request.method === "POST") {
      const id = await request.text();
      await env.DB.execute("INSERT INTO rows (id) VALUES (?)", [id]);
      await env.KV.put("last", id);
    }
    const { rows } = await env.DB.query("SELECT count(*) AS n FROM rows");
    const last = new TextDecoder().decode(await env.KV.get("last") ?? undefined);
    return Response.json({ release: %d, rows: rows[0].n, last });
  },
};
"""


def counting(project):
    return project.write({"sql/0.sql": "CREATE TABLE rows (id)"}, kv=["KV"],
                         sqlite={"DB": {"migrations": "sql"}}).code(COUNTING % 0)


def test_redeploys_under_load_fail_no_request(shop):
    counting(shop).deploy()
    site, over = shop.site, threading.Event()

    def load(client):
        connection = site.connection()
        for count in itertools.count(1):
            connection.request("POST", "/", f"{client}-{count}")
            answer = connection.getresponse()
            assert (answer.status, answer.read()[:11]) == (200, b'{"release":')
            if over.is_set():
                connection.close()
                return count

    with ThreadPoolExecutor(count := int(os.environ.get("TAKO_CLIENTS", 2))) as pool:
        clients = [pool.submit(load, n) for n in range(count)]
        try:
            for release in range(1, 21):
                shop.code(COUNTING % release).deploy()
                assert site.fetch().json()["release"] == release
        finally:
            over.set()
    assert site.fetch().json()["rows"] == sum(client.result() for client in clients)
    assert len(shop.resources(VERSION)) == 5


def test_a_kill_at_each_step_leaves_one_version_serving_and_all_data(tmp_path, new_host):
    host = new_host()
    shop = counting(Project(Tako(tmp_path / "home", host), host.api))
    shop.deploy()
    for step in itertools.count(1):
        data = {"rows": step, "last": str(step)}
        assert shop.site.fetch("/", "POST", str(step)).json()["rows"] == step
        shop.write({f"sql/{step}.sql": f"ALTER TABLE rows ADD COLUMN c{step}"})
        if not deploy_until_killed(shop.code(COUNTING % step), host, tmp_path, step):
            break
        host.start()
        del shop.site
        assert shop.site.fetch().json() in [{"release": n, **data} for n in (step - 1, step)]
        assert [share for share in shop.traffic().values() if share] == [100]
        shop.deploy()
        assert shop.site.fetch().json() == {"release": step, **data}
    assert step == 8, "an upload, five changes, and pruning"


def deploy_until_killed(shop, host, folder, step):
    """Kills the Host once it has answered that many writes. False if the deploy has fewer."""
    writes, seen, killed = itertools.count(1), set(), threading.Event()

    def is_step(request):
        """Each create and update, the first upload, and the first delete."""
        if request.method != "DELETE" and "/artifacts/" not in request.path:
            return is_change(request)
        is_first = request.method not in seen
        seen.add(request.method)
        return is_first

    def kill(request, forward):
        answer = forward(request)
        if next(writes) != step:
            return answer
        host.kill()
        killed.set()

    with Proxy(host, folder) as proxy:
        proxy.use(kill, when=is_step)
        deploy = Tako(shop.tako.home, proxy).start("deploy", shop.name)
        eventually(lambda: killed.is_set() or deploy.poll() is not None, "the deploy")
        deploy.kill()
        output = deploy.communicate()
    assert killed.is_set() or deploy.returncode == 0, output
    return killed.is_set()
