#!/usr/bin/env python3
"""Replay recorded Caffe 1.0 behaviour against whichever `caffe` module Python imports.

Needs only numpy and the public pycaffe API. README.md describes the case format.
"""

import argparse
import os
import sys

from harness import catalog, runner


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--cases", default=os.path.join(catalog.ROOT, "cases"), type=os.path.abspath, metavar="DIR")
    add("--device", default="cpu", metavar="cpu|N")
    add("--engine", metavar="NAME", help="run the cases with Convolution layers, on this engine")
    add(
        "--only",
        nargs="+",
        action="append",
        default=[],
        metavar="GROUP_OR_GLOB",
        help="e.g. solvers, layers/Pooling, '*/dilat*'",
    )
    add(
        "--sample",
        type=positive,
        default=1,
        metavar="N",
        help="the first case of each family and every Nth after it",
    )
    add(
        "--outputs-only",
        action="store_true",
        help="run the recorded cases with Net.keep_only, and compare what is kept",
    )
    add("--jobs", "-j", type=positive, default=1, metavar="N", help="worker processes")
    add("--list", action="store_true", help="print case names and exit")
    add("--show", action="store_true", help="print prototxts and steps and exit")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="per case")
    add("--verbose", "-v", action="store_true", help="a line per passing case too")
    return parser


def choose_cases(args):
    patterns = [pattern for given in args.only for pattern in given]
    ids = list(catalog.recorded_cases(args.cases, patterns, args.engine, args.outputs_only))
    if not args.engine and not args.outputs_only:
        ids += catalog.api_cases(patterns)
    for pattern in patterns:
        if not any(catalog.selected(case_id, [pattern]) for case_id in ids):
            print(f"warning: no case matches {pattern}", file=sys.stderr)
    return list(catalog.sample(ids, args.sample))


def main():
    parser = make_parser()
    args = parser.parse_args()
    if args.device != "cpu" and not args.device.isdigit():
        parser.error("--device takes cpu or a device number")
    try:
        ids = choose_cases(args)
    except OSError as error:
        parser.error(f"cannot read the cases: {error}")
    if args.list or args.show:
        for case_id in ids:
            if args.show:
                catalog.show(args.cases, case_id)
            else:
                print(case_id)
        return 0 if ids else 1
    verdicts = runner.run_all(args, ids)
    failed = len(ids) - verdicts["ok"] - verdicts["FAULT"]
    faults = f", {verdicts['FAULT']} not copying a fault of Caffe 1.0" if verdicts["FAULT"] else ""
    print(f"{verdicts['ok']} passed, {failed} failed{faults}")
    return 0 if ids and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
