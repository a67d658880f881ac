"""The worker process: reads cases' names from stdin, and replies with a line of JSON to each."""

import argparse
import gc
import importlib
import json
import os
import sys
import traceback

import numpy as np

import caffe

from .catalog import ROOT, api_modules, open_family, read_case
from .compare import Mismatch
from .player import OutputsOnlyPlayer, Player


def run_api_case(case_id):
    np.random.seed(0)
    module = importlib.import_module(api_modules()[case_id])
    getattr(module, "test_" + case_id[len("api/") :])()
    return 0.0


def run_recorded_case(args, case_id):
    with open_family(args.cases, case_id) as family:
        case = read_case(family, case_id)
        player = (OutputsOnlyPlayer if args.outputs_only else Player)(caffe, family, case["tol"])
        player.play(case, args.engine)
    return player.worst


def place_in_api_case(error):
    for path, line, _, text in traceback.extract_tb(error.__traceback__):
        if path.startswith(os.path.join(ROOT, "api")):
            return f"{os.path.relpath(path, ROOT)}:{line} `{text}`: "
    return ""


def run_case(args, case_id):
    try:
        is_api = case_id.startswith("api/")
        return {"worst": run_api_case(case_id) if is_api else run_recorded_case(args, case_id)}
    except Mismatch as error:
        return {"failure": place_in_api_case(error) + str(error)}
    except Exception as error:
        return {"failure": f"{place_in_api_case(error)}{type(error).__name__} {error}"}


def main(args):
    replies = os.fdopen(args.replies, "w", 1)
    if args.device == "cpu":
        caffe.set_mode_cpu()
    else:
        caffe.set_device(int(args.device))
        caffe.set_mode_gpu()
    replies.write("{}\n")
    for line in sys.stdin:
        case_id, folder = json.loads(line)
        os.chdir(folder)
        result = run_case(args, case_id)
        if "failure" in result or case_id.startswith("api/"):
            gc.collect()
        replies.write(json.dumps(result) + "\n")


if __name__ == "__main__":
    main(argparse.Namespace(**json.loads(sys.argv[1])))
