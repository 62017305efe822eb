"""`tako conform`, with each Edge Form as its fixture."""

import pytest

from lib.apps import ASSETS, BUNDLE, MIGRATION_SETS, artifact
from lib.conform import Suite, rules


def holding(form, files, **manifest):
    def fixture(api):
        spec = artifact(api, files, **manifest)
        return {"form": form, "spec": spec,
                "invalid": {"artifact": {**spec["artifact"], "sha256": "none"}}}
    return fixture


# Each makes a fixture (see docs/conform.md), given a client that can upload to the suite's Space.
FIXTURES = {
    "WorkerBundle": holding(BUNDLE, {"a.js": "export default {}"}, entrypoint="a.js"),
    "StaticAssetBundle": holding(ASSETS, {"index.html": "<h1>Hello</h1>"}),
    **{f"SQLiteMigrationSet-{form.split('/')[-2]}": holding(form, {"1.sql": "CREATE TABLE t (a)"})
       for form in MIGRATION_SETS},
}


@pytest.mark.parametrize("name", FIXTURES)
def test_the_form_conforms(shared_host, tmp_path, name):
    suite = Suite(tmp_path, shared_host, shared_host)
    result = suite.run(fixtures=[FIXTURES[name](suite.api)])
    assert rules(result, "fail") == {}
    assert result["passed"] > 50
    assert suite.names() == []
