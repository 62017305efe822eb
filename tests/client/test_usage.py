"""What needs no Host: help, mistakes, completion and manual pages."""

import os
import re
import shlex
import subprocess

import pytest

from lib.cli import Tako
from lib.host import BIN


@pytest.fixture
def tako(tmp_path):
    return Tako(tmp_path / "home")


def commands(tako):
    return re.findall(r"^  ([a-z]\w*(?: [a-z]+)*)  ", tako.run("help").stdout, re.MULTILINE)


def test_every_command_has_help_whose_examples_use_its_flags(tako):
    names = commands(tako)
    assert {"login", "create", "admin tokens create"} <= set(names)
    for name in names:
        text = tako.run(*name.split(), "--help").stdout
        examples = re.search(r"Examples:\n(.*?)\n\n", text, re.DOTALL)
        assert examples, name
        listed = set(re.findall(r"--?[\w-]+", text[examples.end():]))
        own = re.findall(rf"^  [^#\n]*tako {name}\b([^|>)\n]*)", examples[1], re.MULTILINE)
        assert own, name
        for line in own:
            assert set(re.findall(r" (--?[a-zA-Z][\w-]*)", line)) <= listed, name


def test_help_for_a_command_and_a_group(tako):
    assert tako.run("help", "get").stdout == tako.run("get", "-h").stdout
    group = tako.run("admin", "tokens").stdout
    assert "admin tokens revoke" in group and "admin spaces" not in group


@pytest.mark.parametrize("line, said", [
    ("craete", "did you mean `tako create`?"),
    ("help lsit", "did you mean `tako list`?"),
    ("admin token list", "did you mean `tako admin tokens`?"),
    ("list --spaec x", "did you mean `--space`?"),
    ("list --form", "--form needs a value"),
    ("list --all-spaces=1", "takes no value"),
    ("list -s a -s b", "--space is given twice"),
    ("list -o xml", "table, json or yaml"),
    ("list extra", "too many arguments"),
    ("apply -f a.yaml b.yaml", "-f before each file"),
    ("destroy --dry-run", "`tako plan --destroy`"),
    ("create Kind", "NAME is missing"),
    ("wait x --timeout 5", "like 500ms, 90s"),
    ("list", "tako login"),
    ("list --context nowhere", "no context is named nowhere"),
    ("login http://localhost:1", "https://NAME"),
    ("login https://localhost:1/path", "https://NAME"),
    ("login localhost:1 --ca missing.pem", "missing.pem: No such file"),
    ("create K n --spec '[1]'", "must hold one object"),
    ("create K n --spec '{a: 1, a: 2}'", "--spec:1:"),
    ("create K n --set a:=9007199254740993", "exactly"),
    ("create K n --set a=1 --set a.b=2", "cannot set a.b"),
    ("create K n --private-env key=UNSET_VARIABLE", "UNSET_VARIABLE is not set"),
    ("admin resolve x --outcome failed", "needs --effect"),
    ("completion tcsh", "bash, zsh or fish"),
])
def test_mistakes_are_named(tako, line, said):
    assert said in tako.error(*shlex.split(line))


@pytest.mark.parametrize("line", ["login localhost:1 --token=hunter2", "list --token hunter2",
                                  "login https://me:hunter2@localhost:1",
                                  "create K n --private-env key=hunter2",
                                  "create K n --private-env hunter2"])
def test_a_secret_in_an_argument_is_refused_and_not_repeated(tako, line):
    assert "hunter2" not in tako.error(*line.split())


def test_output_that_cannot_be_written_is_an_error(tako):
    with open("/dev/full", "w") as full:
        result = subprocess.run([BIN / "tako", "version"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"cannot write" in result.stderr


@pytest.mark.parametrize("words, found", [
    (["lo"], ["login", "logout", "logs"]),
    (["admin", "tokens", ""], ["list", "create", "revoke"]),
    (["list", "--al"], ["--all-spaces"]),
    (["list", "-o", "j"], ["json"]),
    (["help", "exp"], ["explain", "export"]),
    (["login", "--ca", ""], []),
])
def test_bash_completes(tako, words, found):
    script = ('source <(tako completion bash); COMP_WORDS=(tako "$@"); COMP_CWORD=$#; _tako; '
              'echo "${COMPREPLY[@]}"')
    result = subprocess.run(["bash", "-c", script, "bash", *words], capture_output=True, text=True,
                            env={**tako.env, "PATH": f"{BIN}:{os.environ['PATH']}"})
    assert (result.stdout.split(), result.stderr) == (found, "")


def test_each_command_has_a_manual_page(tako):
    tako.run("man", "pages")
    assert ({page.stem for page in (tako.home / "pages").iterdir()}
            == {"tako", *("tako-" + name.replace(" ", "-") for name in commands(tako))})


def test_manual_pages_render(tako):
    tako.run("man", "pages")
    result = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou",
                             *(tako.home / "pages").iterdir()], capture_output=True, text=True)
    assert result.stderr == ""
    assert "--private-env INPUT=VARIABLE" in result.stdout
