#!/usr/bin/env python3
"""Runs `caffe time` on a mock of each GPU, and compiles what it launched most for that GPU.

Exits 1 unless every kernel compiles without scratch memory, leaves two waves to a SIMD on AMD's
GPUs, and matrix instructions appear wherever devices.tsv expects them.
"""

import argparse
import csv
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from compilers import Compiled, Failure, compile_kernel, require_setup, run

KIT = Path(__file__).resolve().parent
DEFAULT_MODEL = KIT.parent.parent / "benchmarks/nets/resnet50.prototxt"
DEFAULT_CASES = [
    "rx6600:fp32", "rx7900:bf16", "mi300:bf16", "rx7900-rusticl:fp32", "irisxe:fp32", "a770:bf16",
    "g610:fp32", "rtx2080:fp16", "rtx3060:fp32",
]  # fmt: skip
PRECISIONS = ["fp32", "tf32", "bf16", "fp16"]


@dataclass
class Case:
    """One device in one precision, and what was found for it."""

    device: dict[str, str]  # A row of devices.tsv.
    precision: str
    kernels: dict[str, Compiled] = field(default_factory=dict)
    failed: bool = False

    @property
    def name(self):
        return f"{self.device['name']}:{self.precision}"

    @property
    def spilling(self):
        return sum(kernel.scratch > 0 for kernel in self.kernels.values())

    @property
    def is_clean(self):
        return not self.failed and not self.spilling and self.waves != 1

    @property
    def waves(self):
        return min((kernel.waves for kernel in self.kernels.values() if kernel.waves), default=None)

    @property
    def expects_matrix(self):
        return self.precision in self.device["matrix"].split()

    @property
    def matrix(self):
        return next((kernel.matrix for kernel in self.kernels.values() if kernel.matrix), None)


def read_devices():
    lines = (KIT / "devices.tsv").read_text().splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {row["name"]: row for row in rows}


def build_mock(folder):
    mock = Path(folder, "mock_driver.so")
    run(["gcc", "-O1", "-shared", "-fPIC", KIT / "mock_driver.c", "-o", mock], folder)
    return mock


def environment_of(device, mock, folder):
    """The variables under which a program finds that device alone, and the mock writes there."""
    return {f"MOCK_{column.upper()}": value for column, value in device.items()} | {
        "LD_PRELOAD": str(mock),
        "MOCK_OUT": str(folder),
        "CAFFE_CACHE_DIR": "off",
        "CAFFE_TUNING_DIR": "off",
        "CAFFE_SKIP_PROOFS": "1",  # No proof can pass where nothing is computed.
    }


def parse_arguments():
    devices = read_devices()
    choices = f"Devices: {', '.join(devices)}. Precisions: {', '.join(PRECISIONS)}."

    parser = argparse.ArgumentParser(description=__doc__, epilog=choices)
    add = parser.add_argument
    add("cases", nargs="*", default=DEFAULT_CASES, metavar="DEVICE:PRECISION")
    add("--caffe", type=Path, default="build/tools/caffe", metavar="PATH", help="(%(default)s)")
    add("--model", type=Path, default=DEFAULT_MODEL, metavar="FILE", help="(ResNet-50)")
    add("--kernels", type=int, default=5, metavar="N", help="how many to compile (%(default)s)")
    add("--only", default="", metavar="REGEX", help="leaves out kernels whose names lack it")
    add("--keep", type=Path, metavar="DIR", help="saves the programs and launches there")
    add("--debian", action="store_true", help="Debian 12's own compiler, for AMD's GPUs alone")
    arguments = parser.parse_args()

    for option, path in (("--caffe", arguments.caffe), ("--model", arguments.model)):
        if not path.is_file():
            parser.error(f"there is no file {path}. Name one with {option}.")
    if arguments.kernels < 1:
        parser.error("--kernels must be at least 1.")
    cases = []
    for text in arguments.cases:
        name, _, precision = text.partition(":")
        if name not in devices or precision not in PRECISIONS:
            parser.error(f"{text} is not DEVICE:PRECISION. {choices}")
        device = devices[name]
        if arguments.debian:
            if not device["compiler"].startswith("amd:"):
                parser.error(f"--debian has no compiler for {name}. Run setup.sh instead.")
            device = device | {"compiler": f"debian_{device['compiler']}"}
        cases.append(Case(device, precision))
    return arguments, cases


def record(case, arguments, mock, folder):
    """Returns the launches as (program, kernel). The mock leaves the programs in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    launches = folder / "launches.tsv"
    launches.write_text("")
    # Enough passes to outweigh the launches that only set the net up.
    caffe = [arguments.caffe.resolve(), "time", "-gpu", "0", "-iterations", "20"]
    flags = ["-model", arguments.model, "-precision", case.precision]
    run([*caffe, *flags], Path.cwd(), **environment_of(case.device, mock, folder))
    if not launches.stat().st_size:
        raise Failure("caffe launched nothing")
    return [tuple(line.split("\t")) for line in launches.read_text().splitlines()]


def examine(case, arguments, mock, folder):
    """Compiles the most launched kernels, each from the program that it was launched from most."""
    launches = record(case, arguments, mock, folder)
    counts = Counter(name for _, name in launches if re.search(arguments.only, name))
    if not counts:
        raise Failure(f"no kernel's name matches {arguments.only}")
    for kernel, count in counts.most_common(arguments.kernels):
        [(program, _)] = Counter(p for p, name in launches if name == kernel).most_common(1)
        source, options = folder / f"{program}.cl", (folder / f"{program}.options").read_text()
        try:
            outcome = compile_kernel(case.device["compiler"], source, kernel, options)
            case.kernels[kernel] = outcome
        except Failure as failure:
            outcome, case.failed = f"FAILED: {failure}", True
        print(f"{count / len(launches):6.0%} {kernel:24} {source.name:6} {outcome}", flush=True)


def burden(kernel):
    return kernel.scratch, kernel.registers, len(kernel.listing)


def print_table(cases):
    row = "{:20} {:18} {:9} {:24} {:>9} {:>9} {:>5}  {}".format
    print(
        row("", "compiler", "spilling", "worst kernel", "registers", "scratch", "waves", "matrix")
    )
    for case in cases:
        worst = ("-", "-", "-")
        if case.kernels:
            name, kernel = max(case.kernels.items(), key=lambda item: burden(item[1]))
            worst = (name, kernel.registers, f"{kernel.scratch} B")
        spilling = "FAILED" if case.failed else f"{case.spilling} of {len(case.kernels)}"
        matrix = case.matrix or ("UNUSED" if case.expects_matrix else "-")
        print(row(case.name, case.device["compiler"], spilling, *worst, case.waves or "-", matrix))


def main():
    arguments, cases = parse_arguments()
    if not arguments.debian:
        require_setup()
    with tempfile.TemporaryDirectory() as temporary:
        mock = build_mock(temporary)
        records = (arguments.keep or Path(temporary)).resolve()
        for case in cases:
            print(case.name, flush=True)
            try:
                examine(case, arguments, mock, records / case.name.replace(":", "-"))
            except Failure as failure:
                print(f"FAILED: {failure}")
                case.failed = True

    print()
    print_table(cases)
    clean = [case.is_clean for case in cases]
    used = [case.matrix is not None for case in cases if case.expects_matrix]
    print(
        f"{sum(clean)} of {len(clean)} without spills;"
        f" matrix units on {sum(used)} of {len(used)} that have them"
    )
    return 0 if all(clean + used) else 1


if __name__ == "__main__":
    sys.exit(main())
