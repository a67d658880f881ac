#!/usr/bin/env python3
"""Runs workers that share one net's weights on images of changing sizes, for a long time.

Checks every answer against a net that shares nothing, and prints the process's memory as it goes.
The model's first input must take images of any size; further inputs, such as labels, get zeros.
"""

import argparse
import pathlib
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

import caffe

Arrays = dict[str, NDArray[np.float32]]


def resident_mib() -> float:
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


def random_request(net: caffe.Net, height: int, width: int) -> Arrays:
    request = {
        name: np.zeros((1, *net.blobs[name].data.shape[1:]), np.float32) for name in net.inputs
    }
    shape = (1, net.blobs[net.inputs[0]].channels, height, width)
    request[net.inputs[0]] = np.random.default_rng(shape).random(shape, np.float32)
    return request


def open_net(model: str) -> caffe.Net:
    """With the same weights each time, and statistics that keep BatchNorm's results finite."""
    caffe.set_random_seed(1)
    net = caffe.Net(model, caffe.TEST)
    for layer in net.layers:
        if layer.type == "BatchNorm" and layer.blobs[2].data[0] == 0:
            layer.blobs[1].data[...], layer.blobs[2].data[...] = 2, 1
    return net


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--sides", type=int, nargs=2, default=[160, 224], help="least and most")
    parser.add_argument("--sizes", type=int, default=40, help="how many different ones")
    parser.add_argument("--pause", type=float, default=0, help="seconds between a worker's calls")
    parser.add_argument("--gpu", type=int)
    args = parser.parse_args()
    caffe.set_threads(1)
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()

    alone = open_net(args.model)
    least, most = args.sides
    sizes = np.random.default_rng(0).integers(least, most, (args.sizes, 2), endpoint=True)
    requests = [random_request(alone, height, width) for height, width in sizes.tolist()]
    expected = [alone.run(request) for request in requests]
    del alone

    nets, sizes_in_mib = [], []
    for _ in range(args.workers):
        nets.append(open_net(args.model))
        nets[-1].share_with(nets[0])
        nets[-1].run(requests[0])
        sizes_in_mib.append(resident_mib())
    print(f"each further worker adds {np.median(np.diff(sizes_in_mib)):.1f} MiB")

    end = time.monotonic() + args.seconds

    def work(worker: int) -> int:
        random, calls = np.random.default_rng(worker), 0
        while time.monotonic() < end:
            choice = random.integers(len(requests))
            for name, values in nets[worker].run(requests[choice]).items():
                if not np.array_equal(values, expected[choice][name]):
                    raise SystemExit(f"a wrong {name} for the size {sizes[choice]}")
            calls += 1
            time.sleep(args.pause)
        return calls

    with ThreadPoolExecutor(args.workers) as pool:
        calls = pool.map(work, range(args.workers))
        for tenth in range(1, 11):
            time.sleep(args.seconds / 10)
            print(f"{tenth * args.seconds / 10:6.0f} s  {resident_mib():6.0f} MiB", flush=True)
        print(f"{sum(calls)} answers, all right to the bit")


if __name__ == "__main__":
    main()
