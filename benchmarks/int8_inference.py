#!/usr/bin/env python3
"""Times int8 inference on the CPU with Doppio and ONNX Runtime, and prints a table.

A model is a name under benchmarks/nets, which gets random weights. ONNX Runtime quantizes it in the
form that it runs fastest on x86-64: QDQ, unsigned activations, and signed weights with a scale for
each filter. Both libraries run that one file, for one image.

After each time comes the output's error, against the file's operators run one by one in floats.
"""

import argparse
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from cpu_inference import Arrays, Run, export, load_doppio, load_onnxruntime, milliseconds
from onnxruntime import quantization


def parse_options() -> argparse.Namespace:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18", "resnet50", "mobilenet_v2"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=3, help="for each figure (default 3)")
    parser.add_argument(
        "--processor-time", action="store_true", help="for one thread on a busy machine"
    )
    return parser.parse_args()


class OneBatch:
    """What ONNX Runtime calibrates on."""

    def __init__(self, inputs: Arrays) -> None:
        self._left = [inputs]

    def get_next(self) -> Arrays | None:
        """None at the end."""
        return self._left.pop() if self._left else None


def quantized(model: Path, inputs: Arrays) -> Path:
    """A copy beside it."""
    path = model.with_suffix(".qdq.onnx")
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        model, path, OneBatch(inputs), per_channel=True, activation_type=unsigned
    )
    return path


def load_exact_onnxruntime(model: Path, inputs: Arrays, threads: int) -> Run:
    """With the setting that keeps its sums from saturating on AVX2."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (name,) = (output.name for output in session.get_outputs())
    return lambda: {name: session.run([name], inputs)[0]}


LIBRARIES = {
    "Doppio": load_doppio,
    "ONNX Runtime": load_onnxruntime,
    "ONNX Runtime, without saturation": load_exact_onnxruntime,
}


def defined_output(model: Path, inputs: Arrays) -> Any:
    """From the operators one by one."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, inputs)[0]


def main() -> None:
    """Prints Markdown, as docs/int8.md has it."""
    options = parse_options()
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    logging.disable(logging.WARNING)
    print(f"| | {' | '.join(LIBRARIES)} |\n|---|{'--:|' * len(LIBRARIES)}")
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            in_float, inputs = export(name, Path(folder))
            model = quantized(in_float, inputs)
            runs = {key: load(model, inputs, options.threads) for key, load in LIBRARIES.items()}
            defined = defined_output(model, inputs)
        cells = [name]
        for run, time in zip(runs.values(), milliseconds(runs, options), strict=True):
            (found,) = run().values()
            error = np.linalg.norm(found - defined) / np.linalg.norm(defined)
            cells.append(f"{time:.3g} ms, {error:.1%}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
