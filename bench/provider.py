"""The provider beside OpenTofu's built-in terraform_data, which has no plugin and no server."""

import os
import subprocess
import time
from collections.abc import Iterator

import takod
from server import ROOT, WORK, Void, empty, output
from table import Figure, Measure, Row

TOFU = os.environ.get("TAKO_TERRAFORM") or ROOT / "build/opentofu/bin/tofu"
COUNT = 500
SPEC = '{ key = "key-${count.index}", value = "value-${count.index}" }'
OURS = f"""
terraform {{
  required_providers {{
    tako = {{ source = "tako/tako" }}
  }}
}}

resource "tako_resource" "entry" {{
  count = {COUNT}
  form  = "{takod.ENTRY}"
  name  = "entry-${{count.index}}"
  spec  = {SPEC}
}}
"""
BUILT_IN = f"""
resource "terraform_data" "entry" {{
  count = {COUNT}
  input = {SPEC}
}}
"""


def install() -> str:
    """Returns its version."""
    subprocess.run([ROOT / "scripts/install-opentofu"], check=True)
    alone = "env", "-i", "CHECKPOINT_DISABLE=1", f"HOME={WORK}"
    return output(*alone, TOFU, "version").splitlines()[0]


def _apply(module: str, expected: int) -> Figure:
    """Times a first apply, its plan included. `expected` is what the Host must then hold."""
    home = empty(WORK / "scratch")
    (home / "main.tf").write_text(module)
    with takod.host(home / "data") as host:
        environment = {"PATH": os.defpath, "HOME": str(home), "CHECKPOINT_DISABLE": "1",
                       "TAKO_HOST": host.origin, "TAKO_CA": str(host.ca), "TAKO_TOKEN": host.token}

        def run(*command: object) -> str:
            done = subprocess.run(list(map(str, command)), cwd=home, env=environment,
                                  capture_output=True, text=True)
            if done.returncode != 0:
                raise Void(f"{command[1]} exited with {done.returncode}: {done.stderr}")
            return done.stdout

        run(takod.BIN / "tako", "provider", "install")
        run(TOFU, "init")
        began = time.monotonic()
        shown = run(TOFU, "apply", "-auto-approve", "-no-color")
        seconds = time.monotonic() - began
        found = sum(resource["phase"] == "idle" for resource in host.resources())
    if f"{COUNT} added" not in shown or found != expected:
        raise Void(f"{found} exist after the apply, not {expected}: {shown[-200:]}")
    return Figure(COUNT / seconds, "/s")


def rows(runs: int) -> list[Row]:
    def figures(module: str, expected: int) -> Iterator[Figure]:
        return (_apply(module, expected) for _ in range(runs))

    # At most one and a half times as long.
    return [Row(f"tofu apply, {COUNT} new", Measure("tofu-apply", lambda: figures(OURS, COUNT)),
                0.667, Measure("terraform_data", lambda: figures(BUILT_IN, 0), peer="opentofu"))]
