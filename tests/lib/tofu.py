"""Real OpenTofu, or the program in TAKO_TERRAFORM, with the provider as a user installs it."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from .api import ENTRY
from .cli import Tako
from .host import ROOT
from .waiting import PATIENCE

PROGRAM = os.environ.get("TAKO_TERRAFORM") or ROOT / "build/opentofu/bin/tofu"
HEADER = 'terraform {\n  required_providers {\n    tako = { source = "tako/tako" }\n  }\n}\n'


def resource(label: str, form: str, spec: str = "{}", more: str = "", name: str = "") -> str:
    """`spec` and `more` are HCL."""
    return (f'resource "tako_resource" "{label}" {{\n  form = "{form}"\n'
            f'  name = "{name or label}"\n  spec = {spec}\n  {more}\n}}\n')


def entry(label: str, key: str = "", value: str = "v", **options: str) -> str:
    return resource(label, ENTRY, f'{{ key = "{key or label}", value = "{value}" }}', **options)


def refer(label: str) -> str:
    return f"{{ resourceUid = tako_resource.{label}.uid }}"


@dataclass
class Outcome:
    """Of a command under -json. A resource is known by its label."""
    events: list[Any]

    def diagnostics(self, severity: str) -> dict[str, Any]:
        found = [event["diagnostic"] for event in self.events if event["type"] == "diagnostic"]
        return {item.get("address", "").removeprefix("tako_resource."): item
                for item in found if item["severity"] == severity}

    @property
    def errors(self) -> dict[str, str]:
        return {label: f"{item['summary']}: {item['detail']}"
                for label, item in self.diagnostics("error").items()}

    @property
    def warnings(self) -> str:
        return "\n".join(item["detail"] for item in self.diagnostics("warning").values())

    def blamed(self, label: str) -> str:
        """The piece of the configuration that the error underlines."""
        snippet = self.diagnostics("error")[label]["snippet"]
        return snippet["code"][snippet["highlight_start_offset"]:snippet["highlight_end_offset"]]

    @property
    def actions(self) -> dict[str, str]:
        return {event["change"]["resource"]["resource_name"]: event["change"]["action"]
                for event in self.events if event["type"] == "planned_change"}


class Tofu:
    """A root module in `folder`. It talks to the Host of `tako`, and shares its journal."""

    def __init__(self, tako: Tako, folder: str = "module"):
        self.tako = tako
        self.folder = tako.home / folder
        self.folder.mkdir(exist_ok=True)
        self.env = {name: value for name, value in tako.env.items() if not name.startswith("TF_")}
        # The tool hides what a provider prints. Terraform would ask its maker for news.
        report = f"log_path={tako.home}/sanitizer"
        self.env.update(ASAN_OPTIONS=report, UBSAN_OPTIONS=report, TSAN_OPTIONS=report,
                        CHECKPOINT_DISABLE="1", TF_INPUT="0", TF_CLI_ARGS="-no-color")
        tako.run("provider", "install")

    def init(self) -> "Tofu":
        if not list(self.folder.glob("*.tf")):
            self.write()
        self.run("init")
        return self

    def write(self, *blocks: str) -> None:
        (self.folder / "main.tf").write_text(HEADER + "".join(blocks))

    def start(self, *args: str, env: Any = None) -> "subprocess.Popen[str]":
        return subprocess.Popen([PROGRAM, *args], cwd=self.folder, env={**self.env, **(env or {})},
                                text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, start_new_session=True)

    def finish(self, process: "subprocess.Popen[str]", status: Optional[int] = 0) -> str:
        try:
            output = process.communicate(timeout=2 * PATIENCE)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        for report in self.tako.home.glob("sanitizer.*"):
            raise AssertionError(report.read_text())
        assert status in (None, process.returncode), output
        return output

    def run(self, *args: str, status: Optional[int] = 0, env: Any = None) -> str:
        return self.finish(self.start(*args, env=env), status)

    def outcome(self, *args: str, **options: Any) -> Outcome:
        lines = self.run(args[0], "-json", *args[1:], **options).splitlines()
        return Outcome([json.loads(line) for line in lines if line.startswith("{")])

    def plan(self, *args: str, **options: Any) -> Outcome:
        return self.outcome("plan", *args, **options)

    def apply(self, *args: str, **options: Any) -> Outcome:
        return self.outcome("apply", "-auto-approve", *args, **options)

    def destroy(self, **options: Any) -> Outcome:
        return self.apply("-destroy", **options)

    def assert_settled(self, *args: str, **options: Any) -> None:
        plan = self.plan("-detailed-exitcode", *args, **options)
        assert (plan.actions, plan.warnings, self.tako.journal_text()) == ({}, "", "")

    @property
    def state_file(self) -> Path:
        return self.folder / "terraform.tfstate"

    @property
    def state(self) -> dict[str, Any]:
        """The attributes of each resource, with the types of dynamic ones taken off."""
        text = self.state_file.read_text() if self.state_file.exists() else ""
        found = {}
        for item in json.loads(text or "{}").get("resources", []):
            for instance in item["instances"]:
                assert instance.get("status") != "tainted", item
                found[item["name"]] = {
                    name: value["value"] if value and name in ("spec", "observed", "output")
                    else value for name, value in instance["attributes"].items()}
        return found


def provider_of(process: "subprocess.Popen[str]") -> int:
    """The provider that a running tool has started."""
    [pid] = [int(pid) for children in Path(f"/proc/{process.pid}/task").glob("*/children")
             for pid in children.read_text().split()]
    return pid
