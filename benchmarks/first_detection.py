#!/usr/bin/env python3
"""Times a new process up to an SSD's first detections on the CPU, with Doppio and with OpenCV 4.

Run this with a Python that has both. Each side imports its package, loads the two files, and makes
one pass over an array of the net's input size. They take turns, so that both meet the same load.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

PROGRAMS = {
    "NumPy alone": "",
    "Doppio": """
import caffe
net = caffe.Net(model, caffe.TEST, weights=weights)
net.run({net.inputs[0]: pixels})
""",
    "OpenCV": """
import cv2
net = cv2.dnn.readNetFromCaffe(model, weights)
net.setInput(pixels)
net.forward()
""",
}
START = """
import sys, time, numpy
model, weights, *shape = sys.argv[1:]
pixels = numpy.random.default_rng(0).random([int(extent) for extent in shape], numpy.float32)
"""
# The clock is the whole machine's. Exit is not timed.
END = "print(time.monotonic(), time.process_time())"


def measure(program: str, arguments: list[str]) -> tuple[float, float]:
    """Milliseconds by the clock, and of the processor."""
    started = time.monotonic()
    printed = subprocess.check_output([sys.executable, "-c", START + program + END, *arguments])
    ended, processor = map(float, printed.split())
    return 1000 * (ended - started), 1000 * processor


def input_shape(model: str) -> list[str]:
    import caffe  # After main has quietened its log.

    net = caffe.Net(model, caffe.TEST)
    return [str(extent) for extent in net.blobs[net.inputs[0]].shape]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a deploy prototxt")
    parser.add_argument("weights")
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    arguments = [options.model, options.weights, *input_shape(options.model)]

    rounds = [
        [measure(program, arguments) for program in PROGRAMS.values()] for _ in range(options.runs)
    ]
    print(f"{'ms':12}{'least':>8}{'median':>8}{'processor':>11}")
    for name, runs in zip(PROGRAMS, zip(*rounds, strict=True), strict=True):
        clock, processor = zip(*runs, strict=True)
        medians = f"{statistics.median(clock):8.0f}{statistics.median(processor):11.0f}"
        print(f"{name:12}{min(clock):8.0f}{medians}")


if __name__ == "__main__":
    main()
