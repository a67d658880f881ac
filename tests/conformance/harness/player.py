"""Plays the steps of one recorded case."""

import fnmatch
import gc
import os

import numpy as np

from .compare import Mismatch, compare, fold
from .engine import with_engine


def describe_net(net):
    """Everything about a net's structure that pycaffe shows, as JSON-ready lists."""
    return {
        "layers": [[name, str(layer.type)] for name, layer in zip(net._layer_names, net.layers)],
        "blobs": [[name, [int(d) for d in blob.shape]] for name, blob in net.blobs.items()],
        "params": [
            [name, [[int(d) for d in blob.shape] for blob in blobs]]
            for name, blobs in net.params.items()
        ],
        "inputs": list(net.inputs),
        "outputs": list(net.outputs),
        "bottom_names": [[name, list(v)] for name, v in net.bottom_names.items()],
        "top_names": [[name, list(v)] for name, v in net.top_names.items()],
        "blob_loss_weights": [
            [name, round(float(w), 5)] for name, w in net.blob_loss_weights.items() if w
        ],
    }


def write_file(path, content):
    if os.path.dirname(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as f:
        f.write(content.encode() if isinstance(content, str) else content)


class Player:
    """Executes a case's steps in the current directory; step {"op": X} is method op_X."""

    def __init__(self, caffe, arrays, tol):
        self.caffe, self.arrays, self.tol = caffe, arrays, tol
        self.net = self.solver = None
        self.reads_files = False
        self.worst = 0.0  # largest error seen, as a fraction of its tolerance

    def play(self, case, engine=None):
        for path, text in case["text_files"].items():
            if engine and path.endswith(".prototxt"):
                text = with_engine(text, engine)[0]
            write_file(path, text)
        for path, key in case["binary_files"].items():
            write_file(path, self.arrays[key].tobytes())
        self.reads_files = bool(case["binary_files"]) or not all(
            path.endswith(".prototxt") for path in case["text_files"]
        )
        try:
            for number, step in enumerate(case["steps"]):
                try:
                    self.run(step)
                except Mismatch as e:
                    raise Mismatch(f"step {number}: {e}") from None
                except Exception as e:
                    raise Mismatch(
                        f"step {number}: {step['op']} raised {type(e).__name__}: {e}"
                    ) from e
        finally:
            self.op_close()

    def run(self, step):
        arguments = dict(step)
        getattr(self, "op_" + arguments.pop("op"))(**arguments)

    def view(self, target):
        kind, name = target[:2]
        blob = (
            self.net.params[name][target[2]] if kind.startswith("param") else self.net.blobs[name]
        )
        return blob.diff if kind.endswith("diff") else blob.data

    def values(self, source):
        if "array" in source:
            return self.arrays[source["array"]]
        if "fill" in source:
            return np.float32(source["fill"])
        # RandomState's stream is frozen across numpy versions.
        draw = np.random.RandomState(source["seed"]).uniform
        return draw(source["low"], source["high"], source["shape"]).astype(np.float32)

    def op_close(self):
        self.net = self.solver = None
        if self.reads_files:
            gc.collect()  # data layers' threads must be gone before the working directory changes

    def op_net(self, file, phase, **options):
        self.op_close()
        self.net = self.caffe.Net(file, getattr(self.caffe, phase), **options)

    def op_solver(self, file):
        self.op_close()
        self.solver = self.caffe.get_solver(file)
        self.net = self.solver.net

    def op_use(self, test_net):
        self.net = self.solver.net if test_net is None else self.solver.test_nets[test_net]

    def op_set(self, target, source):
        self.view(target)[...] = self.values(source)

    def op_set_input_arrays(self, data, labels):
        self.net.set_input_arrays(np.array(self.values(data)), np.array(self.values(labels)))

    def op_reshape_blob(self, blob, shape):
        self.net.blobs[blob].reshape(*shape)

    def op_forward(self, **span):
        self.net.forward(**span)

    def op_backward(self, **span):
        self.net.backward(**span)

    def op_net_call(self, method, args):
        getattr(self.net, method)(*args)

    def op_solver_call(self, method, args):
        getattr(self.solver, method)(*args)

    def op_expect(self, target, array, shape, folded=False, tol=None):
        what, out = " ".join(str(part) for part in target), self.view(target)
        if list(out.shape) != shape:
            raise Mismatch(f"{what}: shape {list(out.shape)}, expected {shape}")
        if folded:
            what, out = f"{what} {shape} (folded)", fold(out)
        tol = tol or self.tol
        self.worst = max(self.worst, compare(what, out, self.arrays[array], tol) / tol)

    def op_expect_structure(self, structure):
        found = describe_net(self.net)
        for key in (
            "layers",
            "blobs",
            "params",
            "inputs",
            "outputs",
            "bottom_names",
            "top_names",
            "blob_loss_weights",
        ):
            for i, (got, want) in enumerate(
                zip(found[key] + ["(end)"], structure[key] + ["(end)"])
            ):
                if got != want:
                    raise Mismatch(f"{key}[{i}] is {got}, expected {want}")

    def op_expect_iter(self, iter):
        if self.solver.iter != iter:
            raise Mismatch(f"solver.iter is {self.solver.iter}, expected {iter}")

    def op_expect_files(self, pattern, names):
        found = sorted(fnmatch.filter(os.listdir("."), pattern))
        if found != names:
            raise Mismatch(f"files {pattern} are {found}, expected {names}")


class OutputsOnlyPlayer(Player):
    """Keeps only each net's inputs and outputs, and compares only those and the parameters.

    A blob that the case writes, or at which it starts or ends a pass, is kept as well.
    """

    def play(self, case, engine=None):
        self.steps = case["steps"]
        super().play(case, engine)

    def keep_little(self, net):
        kept = set()
        for step in self.steps:
            if step["op"] == "set" and step["target"][0] in ("data", "diff"):
                kept.add(step["target"][1])
            for layer in {step.get("start"), step.get("end")} & set(net.layer_dict):
                kept.update(net.bottom_names[layer] + net.top_names[layer])
        kept &= set(net.blobs)
        net.keep_only(kept)
        self.kept[net] = kept.union(net.inputs, net.outputs)

    def op_close(self):
        self.kept = {}
        super().op_close()

    def op_net(self, file, phase, **options):
        super().op_net(file, phase, **options)
        self.keep_little(self.net)

    def op_solver(self, file):
        super().op_solver(file)
        for net in [self.solver.net, *self.solver.test_nets]:
            self.keep_little(net)

    def op_expect(self, target, **expectation):
        if target[0].startswith("param") or target[1] in self.kept[self.net]:
            super().op_expect(target, **expectation)
