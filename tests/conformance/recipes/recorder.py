"""The vocabulary that recipes are written in: random draws, prototxt text and recorded steps."""

import collections
import hashlib
import os
import subprocess

import numpy as np

import caffe
from harness.compare import fold
from harness.player import Player, describe_net, write_file

RECIPES = collections.OrderedDict()  # 'group/family/name' -> function(recorder)
STORE_INPUT_UP_TO = 600  # larger uniform inputs are stored as a seed
STORE_OUTPUT_UP_TO = 4000  # larger results are stored folded


def add(case_id, function, *args, **options):
    assert case_id not in RECIPES and case_id.count("/") == 2, case_id
    RECIPES[case_id] = lambda c: function(c, *args, **options)


def recipe(case_id):
    return lambda function: add(case_id, function) or function


class Exact:
    """Input values whose every bit matters: labels, indices, deliberate ties."""

    def __init__(self, values):
        self.values = np.asarray(values, np.float32)
        self.shape = self.values.shape


class Uniform:
    """Input values described by a seed."""

    def __init__(self, seed, shape, low, high):
        self.shape = tuple(int(d) for d in shape)
        self.source = {"seed": seed, "shape": list(self.shape), "low": low, "high": high}


def dims(shape):
    return " ".join("dim: %d" % d for d in shape)


def repeated(field, values):
    return " ".join("%s: %s" % (field, v) for v in values)


def layer(name, kind, bottoms, tops=None, rest=""):
    """One layer's prototxt. Blob names are separated by spaces; the top defaults to `name`."""
    words = ['name: "%s"' % name, 'type: "%s"' % kind]
    words += ['bottom: "%s"' % b for b in bottoms.split()]
    words += ['top: "%s"' % t for t in (name if tops is None else tops).split()]
    return "layer { %s }\n" % " ".join(words + [rest]).strip()


def input_layer(**shapes):
    text = " ".join("shape { %s }" % dims(s) for s in shapes.values())
    return layer("input", "Input", "", " ".join(shapes), "input_param { %s }" % text)


def conv(name, bottom, outputs, kernel, options="", rest="", kind="Convolution"):
    return layer(
        name,
        kind,
        bottom,
        None,
        "%s convolution_param { num_output: %d kernel_size: %d %s }"
        % (rest, outputs, kernel, options),
    )


def dense(name, bottom, outputs, rest="", options=""):
    return layer(
        name,
        "InnerProduct",
        bottom,
        None,
        "%s inner_product_param { num_output: %d %s }" % (rest, outputs, options),
    )


def pool(name, bottom, options):
    return layer(name, "Pooling", bottom, None, "pooling_param { %s }" % options)


def in_place(kind, blob, rest=""):
    return layer("%s_%s" % (blob, kind.lower()), kind, blob, blob, rest)


class Recorder(Player):
    """Runs each step on real Caffe as the recipe issues it, and keeps what came out."""

    def __init__(self, rng, tol, tools):
        super().__init__(caffe, collections.OrderedDict(), tol)
        self.rng, self.tools = rng, tools
        self.steps, self.text_files, self.binary_files, self.exact = [], {}, {}, set()

    def record(self, function):
        function(self)
        self.op_close()
        assert any(step["op"] == "expect" for step in self.steps)

    def case(self):
        return {
            "tol": self.tol,
            "steps": self.steps,
            "text_files": self.text_files,
            "binary_files": self.binary_files,
        }

    # ---- draws

    def int(self, low, high):
        return int(self.rng.randint(low, high + 1))

    def real(self, low, high):
        return round(float(self.rng.uniform(low, high)), 3)

    def pick(self, *options):
        return options[self.int(0, len(options) - 1)]

    def sizes(self, count, low, high):
        """Distinct sizes, none a multiple of 4."""
        options = [n for n in range(low, high + 1) if n % 4]
        return tuple(int(n) for n in self.rng.choice(options, count, replace=False))

    def size(self, low, high):
        return self.sizes(1, low, high)[0]

    def shape(self, axes=4):
        """A small shape whose axes all differ, so that mixing two up shows."""
        return self.sizes(axes, 2, 7) if axes < 5 else self.sizes(3, 2, 5) + (2, 3)

    def uniform(self, shape, low=-1.0, high=1.0):
        if np.prod(shape) > STORE_INPUT_UP_TO:
            return Uniform(self.int(0, 2**30), shape, low, high)
        return np.asarray(self.rng.uniform(low, high, shape), np.float32)

    def off_zero(self, shape, high=2.0):
        return (self.rng.uniform(0.05, high, shape) * self.rng.choice([-1, 1], shape)).astype("f")

    def distinct(self, shape, low=-2.0, high=2.0):
        count = int(np.prod(shape))
        ranks = self.rng.permutation(count) + self.rng.uniform(0, 0.5, count)
        return (low + (high - low) * ranks / count).reshape(shape).astype("f")

    def labels(self, shape, classes, ignored=None):
        values = self.rng.randint(0, classes, shape)
        if ignored is not None:
            values.flat[self.rng.permutation(values.size)[: max(1, values.size // 3)]] = ignored
        return Exact(values)

    # ---- files

    def store(self, array):
        digest = hashlib.sha1(repr((array.dtype.str, array.shape)).encode() + array.tobytes())
        key = "a" + digest.hexdigest()[:10]
        self.arrays[key] = array
        return key

    def text(self, path, text):
        assert self.text_files.setdefault(path, text) == text, path + " written twice"
        write_file(path, text)

    def keep(self, *paths):
        """Put files (or databases, without their locks and logs) into the case as they are now."""
        for path in paths:
            if os.path.isdir(path):
                self.keep(
                    *[
                        os.path.join(path, name)
                        for name in sorted(os.listdir(path))
                        if name not in ("lock.mdb", "LOCK", "LOG", "LOG.old")
                    ]
                )
            else:
                self.binary_files[path] = self.store(np.fromfile(path, np.uint8))

    def tool(self, name, *args):
        subprocess.check_call([os.path.join(self.tools, name)] + list(args))

    # ---- steps

    def do(self, op, **arguments):
        self.steps.append(dict(arguments, op=op))
        self.run(self.steps[-1])

    def source(self, values):
        if isinstance(values, Uniform):
            return values.source
        if isinstance(values, Exact):
            key = self.store(values.values)
            self.exact.add(key)
            return {"array": key}
        if isinstance(values, (int, float)):
            return {"fill": values}
        return {"array": self.store(np.asarray(values, np.float32))}

    def open_net(self, text, phase="TRAIN", file="net.prototxt", **options):
        self.text(file, text)
        self.do("net", file=file, phase=phase, **options)
        self.expect_structure()

    def open_solver(self, text, file="solver.prototxt"):
        self.text(file, text)
        self.do("solver", file=file)

    def net_call(self, method, *args):
        self.do("net_call", method=method, args=list(args))

    def solver_call(self, method, *args):
        self.do("solver_call", method=method, args=list(args))

    def set(self, target, values):
        self.do("set", target=list(target), source=self.source(values))

    def feed(self, **inputs):
        for name, values in inputs.items():
            if tuple(self.net.blobs[name].shape) != tuple(values.shape):
                self.do("reshape_blob", blob=name, shape=[int(d) for d in values.shape])
            self.set(("data", name), values)

    def each_param(self):
        return [(name, i) for name, blobs in self.net.params.items() for i in range(len(blobs))]

    def draw_params(self):
        """Weights that keep activations near unit size, and plausible BatchNorm statistics."""
        for name, i in self.each_param():
            kind, shape = self.net.layer_dict[name].type, tuple(self.net.params[name][i].shape)
            if kind == "BatchNorm":
                values = self.uniform(shape, *[(-1, 1), (1, 4), (1.5, 3)][i])
            elif kind == "Scale" and i == 0:
                values = self.uniform(shape, 0.5, 1.5)
            else:
                limit = (
                    round(float(np.sqrt(4.0 / np.prod(shape[1:]))), 4) if len(shape) > 1 else 0.5
                )
                values = self.uniform(shape, -min(limit, 1.0), min(limit, 1.0))
            self.set(("param", name, i), values)

    def expect(self, *target, **options):
        values = np.array(self.view(target), np.float32)
        assert (np.abs(values) < 1e30).all(), "a value this large would hide every other error"
        step = dict(options, target=list(target), shape=list(values.shape))
        if values.size > STORE_OUTPUT_UP_TO:
            values, step["folded"] = fold(values).astype(np.float32), True
        self.do("expect", array=self.store(values), **step)

    def expect_each(self, kind, names=None):
        for target in self.each_param() if kind.startswith("param") else [(n,) for n in names]:
            self.expect(kind, *target)

    def expect_structure(self):
        self.do("expect_structure", structure=describe_net(self.net))
