#!/usr/bin/env python3
"""Times fp32 inference on the CPU with Doppio, ONNX Runtime and OpenVINO, and prints tables.

A model is a name under benchmarks/nets, which gets random weights and is exported to ONNX for one
image, or the path of an ONNX file. All three libraries run that one file, and must agree on its
outputs. A ratio is the faster peer's time over Doppio's, so above 1 Doppio is faster.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cpu_compare import write_models
from numpy.typing import NDArray

CLASSIFIERS = [
    "alexnet",
    "vgg16",
    "resnet18",
    "resnet50",
    "resnext50_32x4d",
    "mobilenet_v2",
    "efficientnet_b0",
]
TURNS = 3
TOLERANCE = 1e-3  # Of an output's largest magnitude.
SPINNING_SECONDS = 0.1  # For which a library's threads may go on spinning after its turn.

Arrays = dict[str, NDArray[Any]]
Run = Callable[[], Arrays]


def parse_options() -> argparse.Namespace:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=CLASSIFIERS, help="default: seven classifiers")
    parser.add_argument(
        "--inputs", type=Path, default=Path(), help="has NAME.npz, with the inputs of NAME.onnx"
    )
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        default=sorted({1, len(os.sched_getaffinity(0))}),
        help="a table for each (default: one, and all)",
    )
    parser.add_argument("--seconds", type=float, default=3, help="for each figure (default 3)")
    parser.add_argument(
        "--processor-time", action="store_true", help="for one thread on a busy machine"
    )
    return parser.parse_args()


def export(name: str, folder: Path) -> tuple[Path, Arrays]:
    """The ONNX file of one of our nets, and an image for it."""
    import onnx

    import caffe.export

    write_models(name, folder)
    stem = folder / name
    net = caffe.Net(f"{stem}_deploy.prototxt", caffe.TEST, weights=f"{stem}.caffemodel")
    onnx.save(caffe.export.to_onnx(net), f"{stem}.onnx")
    image = np.random.RandomState(0).standard_normal(net.blobs["data"].shape)
    return Path(f"{stem}.onnx"), {"data": image.astype(np.float32)}


def load_doppio(model: Path, inputs: Arrays, threads: int) -> Run:
    """Doppio in CPU mode."""
    import caffe

    caffe.set_threads(threads)
    net = caffe.Net(model, caffe.TEST)
    return lambda: net.run(inputs)


def load_onnxruntime(model: Path, inputs: Arrays, threads: int) -> Run:
    """ONNX Runtime with all its optimisations, as by default."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(model: Path, inputs: Arrays, threads: int) -> Run:
    """OpenVINO, compiled for these very shapes. Unless told, it may round to 16 bits."""
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # As with the others.
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: {
        name: array
        for port, array in request.infer(inputs, share_inputs=True).items()
        for name in port.get_names()
    }


LIBRARIES = {"Doppio": load_doppio, "ONNX Runtime": load_onnxruntime, "OpenVINO": load_openvino}


def check_agreement(runs: dict[str, Run]) -> None:
    """Also warms each library up."""
    ours, *others = (run() for run in runs.values())
    for theirs in others:
        for name, array in ours.items():
            np.testing.assert_allclose(theirs[name], array, atol=TOLERANCE * np.abs(array).max())


def milliseconds(runs: dict[str, Run], options: argparse.Namespace) -> list[float]:
    """For each library, the median of its passes. They take turns, so that drift touches all."""
    clock = time.process_time if options.processor_time else time.perf_counter
    times: dict[str, list[float]] = {library: [] for library in runs}
    for _ in range(TURNS):
        for library, run in runs.items():
            time.sleep(SPINNING_SECONDS)
            run()
            end = clock() + options.seconds / TURNS
            while (start := clock()) < end:
                run()
                times[library].append(clock() - start)
    return [1e3 * statistics.median(passes) for passes in times.values()]


def print_table(models: dict[Path, Arrays], threads: int, options: argparse.Namespace) -> None:
    """In Markdown, as docs/cpu.md has it."""
    print(f"\n| {threads} thread{'s' * (threads > 1)} | {' | '.join(LIBRARIES)} | ratio |")
    print("|---|" + "--:|" * (len(LIBRARIES) + 1))
    ratios = []
    for model, inputs in models.items():
        runs = {library: load(model, inputs, threads) for library, load in LIBRARIES.items()}
        check_agreement(runs)
        ours, *others = times = milliseconds(runs, options)
        ratios.append(min(others) / ours)
        cells = " | ".join(f"{each:.3g}" for each in times)
        print(f"| {model.stem} | {cells} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean |{' |' * len(LIBRARIES)} {statistics.geometric_mean(ratios):.2f} |")


def main() -> None:
    """Gathers the models, and prints a table for each number of threads."""
    options = parse_options()
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        models = dict(
            (path, dict(np.load(options.inputs / f"{path.stem}.npz")))
            if path.suffix == ".onnx"
            else export(path.name, Path(folder))
            for path in map(Path, options.models)
        )
        for threads in options.threads:
            print_table(models, threads, options)


if __name__ == "__main__":
    main()
