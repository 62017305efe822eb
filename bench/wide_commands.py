"""Scripts of commands and of console pages, for wide.py to time at both sizes."""

import json
import os
import secrets
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

import wide_v1
from form_package import LANE, Package
from server import empty, wait_until
from takod import ENTRY, EXTENSIONS, RESOURCES
from wide_world import ALL, APP, UNSURE, World

# Those that call a Host. A star marks one that goes through all of something.
COMMANDS = """
whoami; forms; explain {entry}; offerings {entry}; list; history; resume
complete -- get -s default a
export; *list -s hub; *export -s hub; history -s default; history -A
create {entry} passing --set key=passing --set value=v -s default; get passing -s default
update passing --set value=w -s default; wait passing -s default; delete passing -s default -y
apply -f manifest.json -s default; plan -f manifest.json -s default
destroy -f manifest.json -s default -y
deploy {app}; versions shop; logs shop; deploy other; deploy changed; rollback other
undeploy other -y
queue send --uid {queue} hello; queue peek --uid {queue}; *queue status --uid {queue}
kv put --uid {kv} passing v; kv get --uid {kv} passing; kv delete --uid {kv} passing
kv list --uid {kv} --limit 100; *kv list --uid {kv}; kv load --uid {kv} package
bucket put --uid {bucket} passing change.sql; bucket get --uid {bucket} passing
bucket delete --uid {bucket} passing; bucket list --uid {bucket} --limit 100
*bucket list --uid {bucket}; bucket load --uid {bucket} package
sql query --uid {database} 'SELECT 1'; sql execute --uid {database} 'DELETE FROM notes WHERE id = 0'
sql schema --uid {database}; sql ledger --uid {database}; *sql export --uid {database}
sql run --uid {database} change.sql; *sql load --uid {database} dump.sql --replace -y
*kv export --uid {kv} out/kv --prefix 57/; *bucket export --uid {bucket} out/bucket --prefix 57/
workflow list --uid {flow} --limit 100; workflow inspect --uid {flow} first
workflow result --uid {flow} first before; workflow create --uid {flow} --id {new}
workflow send --uid {flow} {new} nudge; workflow terminate --uid {flow} {new} -y
*package list; *v1 list; v1 get orders; v1 delete orders -y
admin spaces create passing; *admin spaces list; admin spaces delete passing -y
admin principals set visitor --grant small=read; *admin principals list
admin tokens create visitor; admin tokens list visitor; admin principals delete visitor -y
admin tokens revoke member {token}; admin resolve {unsure} --outcome succeeded -y
package install fresh --unsigned --target SQLiteDatabase; package revoke {package} -y
domain record {domain}; domain check {domain}
login {origin} --ca {ca} --context passing; context list; context use passing; logout passing
"""
# Those that call none. What grows is their input. The package rows have more of `tako package`.
OFFLINE = """
version; help; completion bash; man out/man; provider install; init out/site
form new out/new; *form lint out/old; *form diff out/old/form.json out/next/form.json
*form publish out/old --ledger out/ledger.json; *form publish out/next --ledger out/ledger.json
*ledger record out/package --ledger out/ledger.json; *ledger verify out/ledger.json --no-history
*ledger retire https://forms.bench.example/note/1.0.0/ --because old --ledger out/ledger.json
*ledger freeze out/freeze.json {pages}; *ledger verify out/freeze.json --no-history
*package build out/package; *package verify out/package; *package canonical out/old/form.json
*package snapshot out/set.json; package checkpoint
"""
FIELDS, FILES, PACKAGES = 100, 100, 10  # of a Form, a folder and a set, at the usual size
KINDS = {"queue": "AtLeastOnceQueue", "kv": "EdgeKVNamespace", "bucket": "ObjectBucket",
         "database": "SQLiteDatabase", "flow": "DurableWorkflow"}


def _type(world: World, script: str, words: Mapping[str, str]) -> None:
    for line in script.strip().replace("\n", "; ").split("; "):
        world.run(line[1:] + ALL if line[0] == "*" else line, "tako",
                  *shlex.split(line.lstrip("*").format(**words)))


def _fresh_subjects(world: World) -> dict[str, str]:
    """What a command uses up: an Operation to resolve, and a token and a package to revoke."""
    name = secrets.token_hex(8)
    unsure = world.send("", "POST", RESOURCES, world.creation(UNSURE, "backlog", name, {}))
    world.settle(unsure, "reconciling")
    fresh = Package(f"Store{name}")
    fresh.save(world.folder / "fresh")
    return {"new": name, "unsure": unsure["id"], "package": fresh.digest,
            "token": world.send("", "POST", f"{EXTENSIONS}/principals/member/tokens", {})["id"]}


def _proven_domain(world: World) -> str:
    name = "shop.example.test"
    record = world.get(f"{EXTENSIONS}/spaces/small/domain-proof?hostname={name}")["record"]
    world.zone.texts[record["name"]] = [record["value"]]
    return name


def commands(world: World) -> None:
    words = {word: world.uid("small", kind=kind) for word, kind in KINDS.items()}
    (world.folder / "manifest.json").write_text(
        json.dumps({"form": ENTRY, "name": "applied", "spec": {"key": "applied", "value": "v"}}))
    (world.folder / "change.sql").write_text("UPDATE notes SET body = random() WHERE id = 7;")
    (world.folder / "dump.sql").write_text(
        world.run("", "tako", "sql", "export", "--uid", words["database"]))
    empty(world.folder / "out")
    for folder in "other", "changed":
        shutil.copy(APP / "index.js", empty(world.folder / folder))
        (world.folder / folder / "tako.yaml").write_text(
            f"name: other\nmain: index.js\nvars: {{FOLDER: {folder}}}\n")
    wide_v1.create(World(world.host, world.zone), "Store", "orders")
    _type(world, COMMANDS, words | _fresh_subjects(world) | {
        "entry": ENTRY, "app": shlex.quote(str(APP)), "domain": _proven_domain(world),
        "origin": world.host.origin, "ca": shlex.quote(str(world.host.ca))})


def conform(world: World) -> None:
    world.run("conform", "tako", "conform")


def _write_set(world: World) -> None:
    packages = [Package(f"Store{number}") for number in range(PACKAGES * world.scale)]
    (world.folder / "out/set.json").write_text(json.dumps({
        "lane": LANE, "interfaces": [], "bindings": [], "defaults": [each.ref for each in packages],
        "packages": [{"path": each.save(world.folder / "out" / each.ref["kind"]).name,
                      "digest": each.digest} for each in packages]}))


def _write_forms(world: World) -> None:
    out = world.folder / "out"
    world.run("", "tako", "form", "new", "out/old", "--kind", "Note", "--url",
              "https://forms.bench.example/note/1.0.0/")
    for path in shutil.copytree(out / "old", out / "next").rglob("*.*"):
        path.write_text(path.read_text().replace("1.0.0", "1.1.0"))
    for minor, name in enumerate(("old", "next")):
        form = json.loads((out / name / "form.json").read_text())
        form["schema"]["properties"] |= {
            f"field{number}": {"type": "string", "maxLength": 80 + minor, "description": "A text."}
            for number in range(FIELDS * world.scale)}
        (out / name / "form.json").write_text(json.dumps(form))


def offline(world: World) -> None:
    out = empty(world.folder / "out")
    _write_set(world)
    _write_forms(world)
    Package("Store").save(out / "package")
    files = [f"out/package/{number}.md" for number in range(FILES * world.scale)]
    for name in files:
        (world.folder / name).write_text(f"# {name}\n")
    shutil.copytree(out / "package", out / "site")
    (out / "site/index.html").write_text("<p>A page")
    world.run("", "tako", "package", "build", "out/package")
    os.sync()  # or a command's own sync would pay for those files
    _type(world, OFFLINE, {"pages": " ".join(files)})


def _back_up(world: World, *store: str) -> None:
    """`check` also shows that the copied rows are sound."""
    world.run("check" + ALL, "takod", "check", "--data", "data", *store)
    world.run("backup" + ALL, "takod", "backup", "--data", "data", *store,
              empty(world.folder / "maintenance") / "backup")


def _rekey(world: World, data: str, *store: str) -> None:
    """Both start the engine, which goes through unfinished Operations."""
    world.run("admin-token" + ALL, "takod", "admin-token", "--data", data, *store)
    (world.folder / data / "keys/seal.key").unlink()
    world.run("replace-keys" + ALL, "takod", "replace-keys", "--data", data, *store)


def maintenance(world: World) -> None:
    _back_up(world)
    world.run("restore" + ALL, "takod", "restore", "--data", "maintenance/data",
              "maintenance/backup")
    _rekey(world, "maintenance/data")
    shutil.rmtree(world.folder / "maintenance")


def cluster_maintenance(world: World, url: str) -> None:
    """Of a node that has stopped, and that cannot start afterwards."""
    store = "--store", url
    _back_up(world, *store)
    _rekey(world, "data", *store)
    home = world.run("homes", "takod", "homes", *store).splitlines()[1].split()[0]
    world.run("adopt-home", "takod", "adopt-home", "--data", "data", *store)
    world.run("abandon-home", "takod", "abandon-home", *store, home)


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
