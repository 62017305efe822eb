"""examples/orders: a queue, a Workflow and a cron together."""

import json
import shutil

from lib.apps import CRON
from lib.cli import Tako
from lib.deploy import Project
from lib.host import ROOT
from lib.queues import now, set_timer
from lib.waiting import eventually


def test_an_order_goes_from_the_queue_to_the_sales(tmp_path, shared_host, api):
    tako = Tako(tmp_path, shared_host, space=api.space)
    shop = Project(tako, api, "orders")
    shutil.copytree(ROOT / "examples/orders", shop.folder)
    shop.deploy()

    def place(body):
        return json.loads(shop.site.fetch("/orders", "POST", body).body)["id"]

    def reaches(order, state):
        eventually(lambda: state in shop.site.fetch(f"/orders/{order}").text, state)

    place("no order")
    paid, unpaid = [place(json.dumps({"item": "teapot", "cents": cents})) for cents in (1800, 5)]
    reaches(paid, "reserved")
    reaches(unpaid, "reserved")
    assert shop.site.fetch("/orders/unknown/payment", "POST").status == 404
    assert shop.site.fetch(f"/orders/{paid}/payment", "POST").status == 202
    reaches(paid, "shipped")

    [cron] = shop.resources(CRON).values()
    set_timer(shared_host, "cron", cron["uid"], cron["spec"]["cron"], now())
    place("{}")  # which also has the Host look at its timers
    [sales] = eventually(lambda: shop.site.fetch("/sales").json())
    assert (sales["orders"], sales["cents"]) == (1, 1800)
    rejected = eventually(lambda: tako.json("queue", "peek", "orders-rejected"))
    assert rejected[0]["body"] == "no order"
