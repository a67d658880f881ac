#!/usr/bin/env python3
"""Run seeded random nets through random sequences of pycaffe calls, planned in several ways.

The exit status is 1 on any mismatch, error or crash. README.md says what is compared.
"""

import argparse
import sys

from harness.cases import make_case
from harness.compare import judge
from harness.worker import Worker


def seed_range(text):
    first, end = map(int, text.split(":"))
    if first >= end:
        raise ValueError(text)
    return range(first, end)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--seeds", type=seed_range, default="0:100", metavar="A:B", help="from A to B, without B")
    add("--device", type=int, help="an OpenCL device; by default CPU mode")
    add("--engine", default="DEFAULT", help="such as FFT or INTEL_SPATIAL")
    add("--peer", metavar="PYTHON", help="an interpreter that has Caffe 1.0")
    add("--show", action="store_true", help="print each net and script")
    return parser.parse_args()


def show(case):
    script = [action for action, _ in case["script"]]
    print(case["net"], case["solver"] or case["phases"], case["inputs"]["data"], script, sep="\n")


def main():
    options = parse_arguments()
    doppio, peer = Worker(sys.executable), options.peer and Worker(options.peer, is_peer=True)
    settings = {"device": options.device, "engine": options.engine}
    failed = against_peer = unstable = 0
    for seed in options.seeds:
        case = make_case(seed)
        if options.show:
            show(case)
        verdict = judge(case, doppio, peer, settings)
        for fault in verdict.faults:
            print(f"seed {seed}: {fault}", flush=True)
        failed += bool(verdict.faults)
        against_peer += verdict.used_peer
        unstable += verdict.is_unstable
    print(
        f"{failed} of {len(options.seeds)} seeds failed ({against_peer} compared with Caffe 1.0, "
        f"{unstable} too sensitive to rounding to judge)"
    )
    if peer and not against_peer:
        print("The peer ran no case.")
        return 1
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
