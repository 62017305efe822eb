"""The Edge Forms in HCL."""

import shutil
from pathlib import Path

from lib.api import unique
from lib.apps import Site
from lib.contract import EXTENSION
from lib.host import ROOT
from lib.manifests import by_name
from lib.target import FORMS

EXAMPLE = ROOT / "examples/terraform"
CODE = """export default {
  fetch: (request, env) => Response.json([env.KEY, env.NOTHING, env.RATE]),
  scheduled() {},
  queue() {},
};
export class Room { fetch() {} alarm() {} socketMessage() {} socketClose() {} socketError() {} }
"""


def test_the_example_serves_through_releases_good_and_broken(tofu, api):
    shutil.copytree(EXAMPLE, tofu.folder, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns(".terraform*", "*.tfstate*"))
    tofu.apply()
    site = Site(api, tofu.state["endpoint"]["output"]["hostname"])
    assert site.fetch().text == "Hello, visitor 1\n"
    count = len(api.resources())

    code = tofu.folder / "src/index.js"
    sound = code.read_text()
    code.write_text("export default {\n  fetch( {}\n};\n")
    assert list(tofu.apply(status=1).errors) == ["version"]
    assert site.fetch().text == "Hello, visitor 2\n"

    # The Version that failed is in no state, and goes with its code all the same.
    code.write_text(sound)
    (tofu.folder / "migrations/0002_skip.sql").write_text("INSERT INTO visits VALUES (9, '');")
    tofu.apply("-var=greeting=Hi")
    assert site.fetch().text == "Hi, visitor 10\n"
    assert len(api.resources()) == count
    tofu.assert_settled("-var=greeting=Hi")


def test_every_built_in_form_has_an_empty_second_plan(tofu, api, zone):
    zone.prove(api, "every-form.example.test")
    secret = f"marker{unique()}"
    tofu.env["TF_VAR_secret"] = secret
    shutil.copy(Path(__file__).with_name("every_form.tf"), tofu.folder)
    shutil.copytree(EXAMPLE / "migrations", tofu.folder / "migrations")
    (tofu.folder / "index.js").write_text(CODE)
    (tofu.folder / "public").mkdir()
    (tofu.folder / "public/page.txt").write_text("a page")
    tofu.apply()

    served = {form["url"] for form in api.items(EXTENSION + "/forms")}
    built_in = served - {form["url"] for form in FORMS}
    assert set(by_name(api, "form").values()) == built_in, "add the new Form to every_form.tf"
    tofu.assert_settled()
    # A token that only reads is enough to see that.
    assert tofu.plan(env={"TAKO_TOKEN": api.user("read").token}).actions == {}

    site = Site(api, tofu.state["endpoint"]["output"]["hostname"])
    assert site.fetch("/env").json() == [secret, None, 0.1]
    assert site.fetch("/page.txt").text == "a page"
    assert secret not in tofu.state_file.read_text()
    tofu.destroy()
    assert api.resources() == []
