#!/usr/bin/env python3
"""Times a training step and an inference pass of each net, and with --torch compares with PyTorch.

A ratio is PyTorch's time over Doppio's, so above 1 Doppio is faster.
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
NETS = ["alexnet", "resnet18", "resnet50", "vgg16", "mobilenet_v2"]
PRECISIONS = ["fp32", "tf32", "bf16", "fp16"]
PHASES = ["TRAIN", "TEST"]


@dataclass(frozen=True)
class Case:
    """One net in one precision."""

    net: str
    precision: str


@dataclass(frozen=True)
class Times:
    """Milliseconds for a training step and for an inference pass."""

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
    parser.add_argument("--nets", nargs="+", default=NETS, help="torchvision's names for them")
    parser.add_argument(
        "--folder", type=Path, default=HERE / "nets", help="where each NET.prototxt is"
    )
    parser.add_argument(
        "--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS[:3], help="and how"
    )
    parser.add_argument("--batch", type=int, default=64, help="images in a pass")
    parser.add_argument("--iterations", type=int, default=20, help="passes in each mean")
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(8, os.cpu_count() or 1),
        help="runs at a time while kernels are built beforehand; 0 skips that",
    )
    parser.add_argument("--torch", action="store_true", help="time PyTorch on CUDA device 0 too")
    options = parser.parse_args()
    if options.caffe is None:
        parser.error("the caffe command is neither built nor on the PATH; name it with --caffe")
    return options


def caffe_time(options: argparse.Namespace, case: Case, phase: str, iterations: int) -> Any:
    """Runs `caffe time` and returns its JSON. Raises CalledProcessError if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "time.json")
        flags = {
            "model": options.folder / f"{case.net}.prototxt",
            "gpu": options.gpu,
            "precision": case.precision,
            "phase": phase,
            "batch": options.batch,
            "iterations": iterations,
            "json": result,
        }
        command = [options.caffe, "time", *(f"-{name}={value}" for name, value in flags.items())]
        subprocess.run(command, check=True, capture_output=True, text=True)
        return json.loads(result.read_text())


def build_kernels(options: argparse.Namespace, cases: list[Case]) -> None:
    """Fills the program cache with runs side by side.

    Their failures are dropped: they may be for want of device memory, and a real one comes again.
    """
    with ThreadPoolExecutor(options.jobs) as pool:
        for phase in PHASES:
            for case in cases:
                pool.submit(caffe_time, options, case, phase, 1)


def time_doppio(options: argparse.Namespace, cases: list[Case]) -> dict[Case, Times]:
    """Times the cases one at a time, and prints each as it ends."""
    times: dict[Case, Times] = {}
    for case in cases:
        train, test = (caffe_time(options, case, phase, options.iterations) for phase in PHASES)
        if not times:
            print(f"Doppio on {train['device']}, batch {options.batch}\n")
            print(f"{'net':14}{'precision':10}{'step ms':>9}{'inference ms':>14}{'step MiB':>10}")
        times[case] = Times(train["step_ms"], test["forward_ms"])
        print(
            f"{case.net:14}{case.precision:10}{times[case].step:9.2f}{times[case].inference:14.2f}"
            f"{train['peak_device_bytes'] / 2**20:10.0f}",
            flush=True,
        )
    return times


def compare_with_torch(options: argparse.Namespace, doppio: dict[Case, Times]) -> None:
    """Times the same cases with PyTorch, and prints the ratios and their geometric means."""
    import torch_timing  # PyTorch is optional, and takes seconds to import.

    print(f"\nPyTorch on {torch_timing.device_name()}; a ratio is its time over Doppio's\n")
    print(f"{'net':14}{'precision':10}{'step ms':>9}{'ratio':>7}{'inference ms':>14}{'ratio':>7}")
    for precision in options.precisions:
        ratios = []
        for net in options.nets:
            ours = doppio[Case(net, precision)]
            step, inference = torch_timing.measure(
                net, options.batch, precision, options.iterations
            )
            ratios.append((step / ours.step, inference / ours.inference))
            print(
                f"{net:14}{precision:10}{step:9.2f}{ratios[-1][0]:7.2f}"
                f"{inference:14.2f}{ratios[-1][1]:7.2f}",
                flush=True,
            )
        means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
        print(f"{'geometric mean':15}{precision:9}{means[0]:16.2f}{means[1]:21.2f}\n", flush=True)


def main() -> None:
    """Builds, times and compares."""
    options = parse_options()
    cases = [Case(net, precision) for precision in options.precisions for net in options.nets]
    if options.jobs > 0:
        build_kernels(options, cases)
    try:
        doppio = time_doppio(options, cases)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(map(str, error.cmd))}\n{error.stderr}")
    if options.torch:
        compare_with_torch(options, doppio)


if __name__ == "__main__":
    main()
