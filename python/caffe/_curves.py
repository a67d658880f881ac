"""Reads the course of a training run from a Caffe log or a -metrics file."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Series(NamedTuple):
    """A net's output, or "loss". `net` is "train", "test", or from the second test net "test N"."""

    output: str
    net: str


# For each series, its value by iteration.
Curves = dict[Series, dict[int, float]]
_Point = tuple[Series, int, float]

_NUMBER = r"([-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf))"
_TRAINING = re.compile(rf"\] Iteration (\d+)(?: \(.*\))?, loss = {_NUMBER}")
_TESTING = re.compile(r"\] Iteration (\d+), Testing net(?: \(#(\d+)\))?")
_OUTPUT = re.compile(rf"\] +(Train|Test) net output #\d+: (.*?) = {_NUMBER}")


def _test_net(number: int) -> str:
    return f"test {number}" if number else "test"


def _log_points(lines: Iterable[str]) -> Iterator[_Point]:
    iteration, test_net, previous = 0, "test", None
    # Lines of one name in a row are the elements of one output; only single values are curves.
    outputs: dict[tuple[Series, int], list[float]] = {}
    losses = []
    for line in lines:
        if found := _TRAINING.search(line):
            iteration, previous = int(found[1]), None
            losses.append((Series("loss", "train"), iteration, float(found[2])))
        elif found := _TESTING.search(line):
            iteration, previous = int(found[1]), None
            test_net = _test_net(int(found[2] or 0))
        elif found := _OUTPUT.search(line):
            key = Series(found[2], "train" if found[1] == "Train" else test_net), iteration
            if key != previous:
                outputs[key] = []  # A resumed run repeats iterations.
            outputs[key].append(float(found[3]))
            previous = key
    yield from ((*key, values[0]) for key, values in outputs.items() if len(values) == 1)
    yield from losses  # Smoothed, so they replace an output of that name.


def _record_points(record: dict[str, Any]) -> Iterator[_Point]:
    is_training = record["phase"] == "train"
    net = "train" if is_training else _test_net(record.get("net", 0))
    values = dict(record.get("outputs", {}))
    if is_training:
        values["loss"] = record["loss"]
    for name, value in values.items():
        if not isinstance(value, list):
            yield (
                Series(name, net),
                int(record["iteration"]),
                float(math.nan if value is None else value),
            )


def _metrics_points(path: str, lines: Iterable[str]) -> Iterator[_Point]:
    for number, line in enumerate(lines, 1):
        try:
            yield from _record_points(json.loads(line)) if line.strip() else ()
        except (ValueError, KeyError, TypeError) as error:
            if line.endswith("\n"):  # Else training is still writing it.
                raise ValueError(f"{path}:{number}: is not a record of -metrics") from error


def read_curves(path: str) -> Curves:
    """Raises ValueError if the file has no losses or outputs."""
    # str.splitlines would also break a line within a name, at U+2028 and its like.
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = file.readlines()
    is_metrics = bool(lines) and lines[0].startswith("{")
    curves: Curves = {}
    points = _metrics_points(path, lines) if is_metrics else _log_points(lines)
    for series, iteration, value in points:
        curves.setdefault(series, {})[iteration] = value
    if not curves:
        raise ValueError(
            f"{path}: has no losses. Give a file from `caffe train -metrics`, or the standard "
            "error of `caffe train` with `display` set in its solver"
        )
    return curves
