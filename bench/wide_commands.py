"""Scripts of commands and of console pages, for wide.py to time at both sizes."""

import json
import secrets
import shlex
import shutil
from typing import Any

from server import empty, wait_until
from takod import ENTRY
from wide_routes import ALL, v1_create
from wide_world import World

# Those that call a Host. A star marks one that goes through all of something.
COMMANDS = """
whoami; forms; explain {entry}; offerings {entry}; list; history; resume
export; *list -s hub; *export -s hub; history -s default; history -A
create {entry} passing --set key=passing --set value=v -s default; get passing -s default
update passing --set value=w -s default; wait passing -s default; delete passing -s default -y
apply -f manifest.json -s default; plan -f manifest.json -s default
destroy -f manifest.json -s default -y
deploy app; versions shop; logs shop; deploy other; deploy changed; rollback other
undeploy other -y
queue send --uid {queue} hello; queue peek --uid {queue}; *queue status --uid {queue}
kv put --uid {kv} passing v; kv get --uid {kv} passing; kv delete --uid {kv} passing
kv list --uid {kv} --limit 100; *kv list --uid {kv}; kv load --uid {kv} package
bucket put --uid {bucket} passing fill.sql; bucket get --uid {bucket} passing
bucket delete --uid {bucket} passing; bucket list --uid {bucket} --limit 100
*bucket list --uid {bucket}; bucket load --uid {bucket} package
sql query --uid {database} 'SELECT 1'; sql execute --uid {database} 'DELETE FROM notes WHERE id = 0'
sql schema --uid {database}; sql ledger --uid {database}; *sql export --uid {database}
sql run --uid {database} change.sql; *sql load --uid {database} dump.sql --replace -y
*kv export --uid {kv} out/kv --prefix 57/; *bucket export --uid {bucket} out/bucket --prefix 57/
workflow list --uid {flow} --limit 100; workflow inspect --uid {flow} first
workflow result --uid {flow} first before; workflow create --uid {flow} --id {new}
workflow send --uid {flow} {new} nudge; workflow terminate --uid {flow} {new} -y
package list; v1 list; v1 get orders; v1 delete orders -y
admin spaces create passing; *admin spaces list; admin spaces delete passing -y
admin principals set visitor --grant small=read; *admin principals list
admin tokens create visitor; admin tokens list visitor; admin principals delete visitor -y
"""
KINDS = {"queue": "AtLeastOnceQueue", "kv": "EdgeKVNamespace", "bucket": "ObjectBucket",
         "database": "SQLiteDatabase", "flow": "DurableWorkflow"}


def commands(world: World) -> None:
    words = {word: world.uid("small", kind=kind) for word, kind in KINDS.items()}
    (world.folder / "manifest.json").write_text(
        json.dumps({"form": ENTRY, "name": "applied", "spec": {"key": "applied", "value": "v"}}))
    (world.folder / "change.sql").write_text("UPDATE notes SET body = random() WHERE id = 7;")
    (world.folder / "dump.sql").write_text(
        world.run("", "tako", "sql", "export", "--uid", words["database"]))
    empty(world.folder / "out")
    for folder in "other", "changed":
        shutil.copy(world.folder / "app/index.js", empty(world.folder / folder))
        (world.folder / folder / "tako.yaml").write_text(
            f"name: other\nmain: index.js\nvars: {{FOLDER: {folder}}}\n")
    v1_create(World(world.host), "orders")
    words |= {"entry": ENTRY, "new": secrets.token_hex(8)}
    for line in COMMANDS.strip().replace("\n", "; ").split("; "):
        world.run(line[1:] + ALL if line[0] == "*" else line, "tako",
                  *shlex.split(line.lstrip("*").format(**words)))


def maintenance(world: World) -> None:
    """`check` also shows that the copied rows are sound."""
    data, work = world.host.data, empty(world.folder / "maintenance")
    world.run("check" + ALL, "takod", "check", "--data", data)
    world.run("backup" + ALL, "takod", "backup", "--data", data, work / "backup")
    world.run("restore" + ALL, "takod", "restore", "--data", work / "data", work / "backup")
    # It starts the engine, which goes through what the restore has left reconciling.
    world.run("admin-token" + ALL, "takod", "admin-token", "--data", work / "data")
    shutil.rmtree(work)


def pages(browser: Any, world: World) -> None:
    """Each from a change of address until the console has marked it usable."""
    hub, worker = world.uid("hub", "hub"), world.uid("small", kind="ModuleWorker")
    queue = world.uid("small", kind="AtLeastOnceQueue")
    addresses = {
        "overview": "spaces/small", "large overview" + ALL: "spaces/default",
        "Resources": "spaces/small/resources", "many Resources": "spaces/default/resources",
        "Operations": "spaces/backlog/operations", "new": "spaces/default/new",
        "Resource": f"spaces/hub/resources/{hub}", "edit": f"spaces/hub/resources/{hub}/edit",
        "delete": f"spaces/hub/resources/{hub}/delete", "queue": f"spaces/small/resources/{queue}",
        "apps": "spaces/small/apps", "app": f"spaces/small/apps/{worker}", "Spaces": "spaces",
        "principals": "principals", "principal": "principals/loner", "access": "access"}
    browser.get(f"{world.host.origin}/console/icon.svg")
    browser.execute_script("sessionStorage.setItem('tako.token', arguments[0])", world.host.token)
    browser.get(f"{world.host.origin}/console/#/access")
    usable = "return performance.getEntriesByName('usable')[0]?.startTime"
    wait_until(lambda: browser.execute_script(usable), "the console")
    for label, address in addresses.items():
        began = browser.execute_script(
            "performance.clearMarks(); location.hash = arguments[0]; return performance.now()",
            f"#/{address}")
        wait_until(lambda: browser.execute_script(usable), address)
        world.note(label, (browser.execute_script(usable) - began) / 1000)
