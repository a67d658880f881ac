"""The checkout's files and programs, used as a user uses them."""

import csv
import os
import pathlib
import subprocess

import pytest

from small_nets import BUILD, CHILD_ENV

ROOT = pathlib.Path(__file__).resolve().parents[2]
TOOLS = BUILD / "tools"
COMMAND = TOOLS / "caffe"
ZOO = pathlib.Path(os.environ.get("CAFFE_ZOO", "")).resolve()

needs_zoo = pytest.mark.skipif(not os.environ.get("CAFFE_ZOO"), reason="CAFFE_ZOO is not set")
needs_tools = pytest.mark.skipif(not COMMAND.exists(), reason="the tools are not built")


def zoo_files(kind, dialects=None):
    """The zoo's INDEX.tsv gives each `file` its `kind` and its `dialect`."""
    if not os.environ.get("CAFFE_ZOO"):
        return []
    with open(ZOO / "INDEX.tsv") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["kind"] == kind]
    return [row["file"] for row in rows if dialects is None or row["dialect"] in dialects]


def run(*words, status=0, **variables):
    """Runs a program, and checks its exit status."""
    if not os.path.exists(words[0]) and TOOLS in pathlib.Path(words[0]).parents:
        pytest.skip(f"{words[0]} is not built")
    result = subprocess.run(
        list(map(str, words)),
        env={**CHILD_ENV, **variables},
        stdin=subprocess.DEVNULL,
        text=True,
        capture_output=True,
        timeout=600,
    )
    assert result.returncode == status, result.stderr
    return result


def command(*words, **options):
    return run(COMMAND, *words, **options)


def error_of(*words, **variables):
    """The message with which the `caffe` command fails."""
    printed = command(*words, status=1, **variables).stderr
    assert "Traceback" not in printed
    return printed[printed.index("error: ") :]
