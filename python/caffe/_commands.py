"""The parts of the `caffe` command that run in Python.

tools/command/python_process.cpp calls them. Each imports its heavy packages when it runs.
"""

import json
import os
import pathlib
import shutil
import sys
import warnings
from collections.abc import Callable

from . import _caffe
from ._curves import read_curves
from ._net import Net
from .proto import caffe_pb2


def _format_of(output: pathlib.Path, *known: str) -> str:
    extension = output.suffix.lstrip(".")
    if extension not in known:
        raise ValueError(f"{output}: the name must end in one of .{', .'.join(known)}")
    return extension


def _plot(output: pathlib.Path, *files: str) -> None:
    from ._plot import picture_of_runs

    file_format = _format_of(output, "png", "svg", "pdf")
    runs = {file: read_curves(file) for file in files}
    _caffe.write_file(os.fspath(output), picture_of_runs(runs, file_format))


def _draw(output: pathlib.Path) -> None:
    from ._graphviz import render
    from ._shape_graph import shape_graph

    file_format = _format_of(output, "png", "svg", "pdf", "dot")
    if file_format != "dot" and not shutil.which("dot"):
        raise ValueError("pictures need Graphviz's `dot`: install graphviz, or write a .dot file")
    net = caffe_pb2.NetParameter.FromString(sys.stdin.buffer.read())
    shapes = {name: shape.dim for name, shape in zip(net.input, net.input_shape, strict=True)}
    _caffe.write_file(os.fspath(output), render(shape_graph(net, shapes), file_format))


def _export(output: pathlib.Path, decode: str) -> None:
    from .export import to_onnx

    net = Net._around(_caffe.parse_net(sys.stdin.buffer.read()))
    _caffe.write_file(os.fspath(output), to_onnx(net, decode=decode == "true").SerializeToString())


def _finetune(folder: pathlib.Path) -> None:
    """Draws the curves, and the confusion matrix if standard input has one."""
    try:
        from ._plot import picture_of_confusion
    except ModuleNotFoundError as error:
        warnings.warn(str(error), stacklevel=1)  # The weights are what the run was for.
        return

    _plot(folder / "curves.png", os.fspath(folder / "metrics.jsonl"))
    if confusion := json.load(sys.stdin.buffer):
        _caffe.write_file(os.fspath(folder / "confusion.png"), picture_of_confusion(**confusion))


_COMMANDS: dict[str, Callable[..., None]] = {
    "plot": _plot,
    "draw": _draw,
    "export": _export,
    "finetune": _finetune,
}


def main(command: str, output: str, *arguments: str) -> None:
    """Ends as the C++ commands do: with one line for an error, and status 1."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        _COMMANDS[command](pathlib.Path(output), *arguments)
    except (_caffe.Error, ModuleNotFoundError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
