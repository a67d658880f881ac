#!/usr/bin/env python3
"""Times a training step and an inference pass of each net, and with --torch compares with PyTorch.

A ratio is the faster PyTorch's time, eager or compiled, over Doppio's: above 1 Doppio is faster.
A net without a prototxt is exported from PyTorch, and imported from ONNX.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
NETS = [
    "alexnet",
    "resnet18",
    "resnet50",
    "vgg16",
    "mobilenet_v2",
    "resnext50_32x4d",
    "efficientnet_b0",
    "unet3d",
    "lstm",
]
# These need PyTorch, and so are among the defaults only with --torch.
EXPORTED_NETS = ["vit_b_16", "convnext_tiny", "bert_base"]
# The first axis of an input is a batch of 64, but for two volumes and for an LSTM's 128 steps.
IMAGES = 64
OTHER_FIRST_AXES = {"unet3d": 2, "lstm": 128}
TORCH_MODES = ["eager", "compiled"]
PRECISIONS = ["fp32", "tf32", "bf16", "fp16"]
PHASES = ["TRAIN", "TEST"]


@dataclass(frozen=True)
class Case:
    """One net in one precision."""

    net: str
    precision: str
    first_axis: int


@dataclass(frozen=True)
class Times:
    """Milliseconds, or ratios of them, for a training step and for an inference pass."""

    step: float
    inference: float


def parse_options() -> argparse.Namespace:
    """Reads the command line."""
    built = HERE.parent / "build" / "tools" / "caffe"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--caffe", default=built if built.exists() else shutil.which("caffe"), help="the command"
    )
    parser.add_argument("--gpu", default="0", help="Doppio's device")
    parser.add_argument(
        "--nets",
        nargs="+",
        default=argparse.SUPPRESS,
        help="unet3d, lstm, bert_base, or torchvision's names (default: those with a prototxt"
        f" here, and with --torch also {', '.join(EXPORTED_NETS)})",
    )
    parser.add_argument(
        "--folder", type=Path, default=HERE / "nets", help="where each NET.prototxt is"
    )
    parser.add_argument(
        "--exports",
        type=Path,
        default=HERE.parent / "build" / "exports",
        help="where the other nets' ONNX files are kept",
    )
    parser.add_argument(
        "--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS[:3], help="and how"
    )
    parser.add_argument(
        "--batch", type=int, help="the first axis of every input, in place of each net's own"
    )
    parser.add_argument("--iterations", type=int, default=20, help="passes in each mean")
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(8, os.cpu_count() or 1),
        help="runs at a time while kernels are built beforehand; 0 skips that",
    )
    parser.add_argument("--torch", action="store_true", help="time PyTorch on CUDA device 0 too")
    parser.add_argument(
        "--torch-modes", nargs="+", choices=TORCH_MODES, default=TORCH_MODES, help="and how"
    )
    options = parser.parse_args()
    if options.caffe is None:
        parser.error("the caffe command is neither built nor on the PATH; name it with --caffe")
    if "nets" not in options:
        options.nets = NETS + EXPORTED_NETS if options.torch else NETS
    return options


def model_file(options: argparse.Namespace, case: Case) -> Path:
    """The net's prototxt, or else where its export belongs."""
    prototxt: Path = options.folder / f"{case.net}.prototxt"
    exported: Path = options.exports / f"{case.net}-{case.first_axis}.onnx"
    return prototxt if prototxt.exists() else exported


def export_missing(options: argparse.Namespace, cases: list[Case]) -> None:
    """Exports the nets that have no file, side by side. Raises CalledProcessError if one fails."""

    def export(path: Path, case: Case) -> None:
        arguments = [case.net, str(case.first_axis), str(path)]
        command = [sys.executable, str(HERE / "torch_export.py"), *arguments]
        subprocess.run(command, check=True, capture_output=True, text=True)

    files = {model_file(options, case): case for case in cases}
    missing = {path: case for path, case in files.items() if not path.exists()}
    with ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        list(pool.map(export, missing, missing.values()))


def caffe_time(options: argparse.Namespace, case: Case, phase: str, iterations: int) -> Any:
    """Runs `caffe time` and returns its JSON. Raises CalledProcessError if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "time.json")
        flags = {
            "model": model_file(options, case),
            "gpu": options.gpu,
            "precision": case.precision,
            "phase": phase,
            "batch": case.first_axis,
            "iterations": iterations,
            "json": result,
        }
        command = [options.caffe, "time", *(f"-{name}={value}" for name, value in flags.items())]
        subprocess.run(command, check=True, capture_output=True, text=True)
        return json.loads(result.read_text())


def torch_time(case: Case, mode: str, iterations: int) -> Any:
    """Runs torch_timing.py and returns its JSON. Raises CalledProcessError if it fails."""
    arguments = [case.net, case.precision, mode, str(case.first_axis), str(iterations)]
    command = [sys.executable, str(HERE / "torch_timing.py"), *arguments]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1])


def fill_caches(options: argparse.Namespace, cases: list[Case]) -> None:
    """Has both sides compile their kernels, in runs side by side. PyTorch's take longest.

    Their failures are dropped: they may be for want of device memory, and a real one comes again.
    """
    with ThreadPoolExecutor(options.jobs) as pool:
        if options.torch and "compiled" in options.torch_modes:
            for case in cases:
                pool.submit(torch_time, case, "compiled", 1)
        for phase in PHASES:
            for case in cases:
                pool.submit(caffe_time, options, case, phase, 1)


def time_doppio(options: argparse.Namespace, cases: list[Case]) -> dict[Case, Times]:
    """Times the cases one at a time, and prints each as it ends."""
    times: dict[Case, Times] = {}
    for case in cases:
        train, test = (caffe_time(options, case, phase, options.iterations) for phase in PHASES)
        if not times:
            print(f"Doppio on {train['device']}\n")
            print(f"{'net':17}{'precision':10}{'step ms':>9}{'inference ms':>14}{'step MiB':>10}")
        times[case] = Times(train["step_ms"], test["forward_ms"])
        print(
            f"{case.net:17}{case.precision:10}{times[case].step:9.2f}{times[case].inference:14.2f}"
            f"{train['peak_device_bytes'] / 2**20:10.0f}",
            flush=True,
        )
    return times


def print_row(name: str, step: list[str], inference: list[str]) -> None:
    """Prints a line of the comparison with PyTorch."""
    columns = ("".join(f"{cell:>10}" for cell in cells) for cells in (step, inference))
    print(f"{name:17}{'  |'.join(columns)}", flush=True)


def compare_with_torch(options: argparse.Namespace, doppio: dict[Case, Times]) -> None:
    """Times cases of one precision with PyTorch, one at a time, and prints the ratios."""
    modes = options.torch_modes
    ratios: dict[str, Times] = {}
    for case, ours in doppio.items():
        theirs = [torch_time(case, mode, options.iterations) for mode in modes]
        if not ratios:
            print(f"\n{case.precision}, with PyTorch on {theirs[0]['device']}\n")
            print_row("net", ["step ms", *modes, "ratio"], ["infer ms", *modes, "ratio"])
        steps = [figures["step_ms"] for figures in theirs]
        passes = [figures["forward_ms"] for figures in theirs]
        ratio = ratios[case.net] = Times(min(steps) / ours.step, min(passes) / ours.inference)
        print_row(
            case.net,
            [f"{figure:.2f}" for figure in (ours.step, *steps, ratio.step)],
            [f"{figure:.2f}" for figure in (ours.inference, *passes, ratio.inference)],
        )

    print()
    for title, column in (
        ("step", {net: ratio.step for net, ratio in ratios.items()}),
        ("inference", {net: ratio.inference for net, ratio in ratios.items()}),
    ):
        slowest = min(column, key=column.__getitem__)
        mean = statistics.geometric_mean(column.values())
        print(f"{title}: geometric mean {mean:.2f}; slowest {slowest}, {column[slowest]:.2f}")


def main() -> None:
    """Builds, times and compares."""
    options = parse_options()
    cases = [
        Case(net, precision, options.batch or OTHER_FIRST_AXES.get(net, IMAGES))
        for precision in options.precisions
        for net in options.nets
    ]
    try:
        export_missing(options, cases)
        if options.jobs > 0:
            fill_caches(options, cases)
        doppio = time_doppio(options, cases)
        for precision in options.precisions if options.torch else []:
            alike = {case: times for case, times in doppio.items() if case.precision == precision}
            compare_with_torch(options, alike)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(map(str, error.cmd))}\n{error.stderr}")


if __name__ == "__main__":
    main()
