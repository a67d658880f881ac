"""Finds, selects and shows cases. Needs no caffe module."""

import collections
import fnmatch
import glob
import json
import os
import re

import numpy as np

from .engine import with_engine

ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
RECORDED_GROUPS = ("layers", "nets", "solvers", "files")

# Cases that recorded a fault of Caffe 1.0: the one comparison that a right answer fails, and why.
RECORDED_FAULTS = {
    "layers/Power/affine_in_place": (
        "step 9: diff x0: error",
        "Caffe 1.0 gives scale * scale as the gradient, whatever the top's diff",
    ),
}


def open_family(cases_dir, case_id):
    group, family, _ = case_id.split("/")
    return np.load(os.path.join(cases_dir, group, family + ".npz"), allow_pickle=False)


def read_case(family, case_id):
    return json.loads(family["case." + case_id.split("/")[2]].tobytes().decode())


def selected(case_id, patterns):
    return not patterns or any(
        fnmatch.fnmatchcase(case_id, p) or fnmatch.fnmatchcase(case_id, p.rstrip("/") + "/*")
        for p in patterns
    )


def has_convolution(case):
    return any(
        with_engine(text, "ANY")[1]
        for path, text in case["text_files"].items()
        if path.endswith(".prototxt")
    )


def repeats_backward(case):
    """Whether a backward pass follows another, which needs a net that keeps everything."""
    passes = [step["op"] for step in case["steps"] if step["op"] in ("forward", "backward")]
    return ("backward", "backward") in zip(passes, passes[1:])


def suits(case, engine, outputs_only):
    return (not engine or has_convolution(case)) and not (outputs_only and repeats_backward(case))


def api_modules():
    """The name of each api case, and of the module that holds it. Read rather than imported."""
    modules = collections.OrderedDict()
    for path in sorted(glob.glob(os.path.join(ROOT, "api", "*.py"))):
        with open(path) as file:
            for name in re.findall(r"^def test_(\w+)\(", file.read(), re.M):
                modules["api/" + name] = "api." + os.path.basename(path)[: -len(".py")]
    return modules


def recorded_cases(cases_dir, patterns, engine, outputs_only):
    for group in RECORDED_GROUPS:
        folder = os.path.join(cases_dir, group)
        for file in sorted(fnmatch.filter(os.listdir(folder), "*.npz")):
            with np.load(os.path.join(folder, file), allow_pickle=False) as family:
                for key in fnmatch.filter(family.files, "case.*"):
                    case_id = "/".join([group, file[: -len(".npz")], key[len("case.") :]])
                    if selected(case_id, patterns) and suits(
                        read_case(family, case_id), engine, outputs_only
                    ):
                        yield case_id


def api_cases(patterns):
    return [case_id for case_id in api_modules() if selected(case_id, patterns)]


def sample(ids, step):
    """The first case of each family, and every `step`th after it. The api group is one family."""
    seen = collections.Counter()
    for case_id in ids:
        family = case_id.rsplit("/", 1)[0]
        if seen[family] % step == 0:
            yield case_id
        seen[family] += 1


def show(cases_dir, case_id):
    print("==== " + case_id)
    if case_id.startswith("api/"):
        print("test_{} in {}".format(case_id[len("api/") :], api_modules()[case_id]))
        return
    with open_family(cases_dir, case_id) as family:
        case = read_case(family, case_id)
    for path, text in sorted(case["text_files"].items()):
        print(f"-- {path}\n{text.rstrip()}")
    for path, key in sorted(case["binary_files"].items()):
        print(f"-- {path} (bytes in array {key})")
    print("-- steps (tolerance {:g})".format(case["tol"]))
    for number, step in enumerate(case["steps"]):
        print(f"{number:3} {step.pop('op')} {json.dumps(step, sort_keys=True)}")
