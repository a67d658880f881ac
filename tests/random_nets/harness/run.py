"""One execution of a case: its nets, the values that they are given, and what is seen of them."""

import contextlib
import os
import zlib

import numpy as np

import caffe

# The parameters that must stay positive: variances, counts and factors.
POSITIVE_PARAMS = {"batchnorm": (1, 2), "scale": (0,), "bn": (0, 3)}


class Run:
    """`seen` collects what the comparison is made on. `variant` may have these keys:

    disable  the planner's passes to switch off
    device   an OpenCL device's number
    engine   a convolution engine
    keep     the share of the inner blobs to keep; without it, keep_only is never called
    peek     also read the blobs that are not kept, which must be right or refuse to be read
    noise    the seed of a disturbance of all values, about as large as rounding
    is_peer  this is Caffe 1.0
    """

    def __init__(self, case, variant, folder):
        self.case, self.variant, self.folder = case, variant, folder
        self.is_peer = variant.get("is_peer", False)
        self.on_device = variant.get("device") is not None
        self.seen, self.where = {}, "start"
        self.held_params, self.held_blobs, self.held_inputs = [], {}, {}
        self.size = 0
        self.saved_weights = self.saved_state = self.kept = None
        self._noise = np.random.RandomState(variant.get("noise", 0))

    def start(self):
        """Builds `net`, and `twin`: the solver's test net, or a second net of the same file."""
        os.environ["CAFFE_DISABLE_PASSES"] = self.variant.get("disable", "")
        self.apply_mode()
        if not self.is_peer:
            caffe.set_engine(self.variant.get("engine", "DEFAULT"))
            caffe.set_threads(1)
        caffe.set_random_seed(1)
        path = self._write("net.prototxt", self.case["net"])
        if self.case["solver"]:
            text = f'net: "{path}" snapshot_prefix: "{self.folder}/s" {self.case["solver"]}'
            self.solver = caffe.get_solver(self._write("solver.prototxt", text))
            self.net, self.twin = self.solver.net, self.solver.test_nets[0]
        else:
            self.net, self.twin = (caffe.Net(path, phase) for phase in self.case["phases"])
        for index, net in enumerate([self.net, self.twin]):
            for name, position in self.param_places():
                self.fill_param(net.params[name][position].data, name, position, index)
            self.feed(0, net)

    def _write(self, name, text):
        path = os.path.join(self.folder, name)
        with open(path, "w") as file:
            file.write(text)
        return path

    def apply_mode(self):
        if self.on_device:
            caffe.set_device(self.variant["device"])
            caffe.set_mode_gpu()
        else:
            caffe.set_mode_cpu()

    def apply_kept(self):
        if self.kept is not None:
            self.net.keep_only(self.kept)
            self.twin.keep_only(self.kept)

    @contextlib.contextmanager
    def keeping_all(self):
        if self.kept is not None:
            self.net.keep_all()
        yield
        self.apply_kept()

    # Values, which depend only on the case's seed and on a key.

    def values(self, key, shape):
        state = np.random.RandomState(zlib.crc32(repr((self.case["seed"], key)).encode()))
        values = state.standard_normal(shape)
        if self.variant.get("noise"):
            values = values * (1 + 3e-6 * self._noise.standard_normal(shape))
        return values

    def param_places(self):
        return [(name, i) for name, blobs in self.net.params.items() for i in range(len(blobs))]

    def fill_param(self, view, name, position, salt):
        values = self.values((name, position, salt), view.shape)
        if position in POSITIVE_PARAMS.get(name.rstrip("0123456789"), ()):
            view[...] = 1 + 0.4 * np.tanh(values)
        elif view.ndim > 1:
            view[...] = values / np.sqrt(view.size / min(view.shape[:2]))
        else:
            view[...] = 0.3 * values

    def feed(self, salt, net=None):
        net = net or self.net
        size, held = (self.size, self.held_inputs) if net is self.net else (0, {})
        for name, shapes in sorted(self.case["inputs"].items()):
            values = self.values((name, salt), shapes[size])
            if name.startswith("label"):
                values = np.floor(np.abs(values) * 3) % 3
            (held[name] if name in held else net.blobs[name].data)[...] = values

    def seed_outputs(self, rng):
        for name in self.net.outputs:
            if not name.startswith("loss") and name not in self.case["inputs"]:
                diff = self.net.blobs[name].diff
                diff[...] = self.values((name, rng.random()), diff.shape)

    # What is seen.

    def note(self, what, values):
        self.seen[f"{self.where}: {what}"] = np.array(values, dtype=np.float32)

    def is_kept(self, name):
        return self.kept is None or name in self.kept + self.net.inputs + self.net.outputs

    def _note_blobs(self, net, side, held):
        for name in sorted(net.blobs):
            if self.is_kept(name):
                values = held[name] if name in held else getattr(net.blobs[name], side)
                self.note(f"{name}.{side}", values)
            elif self.variant.get("peek"):
                with contextlib.suppress(caffe.Error):
                    self.note(f"{name}.{side}", getattr(net.blobs[name], side))

    def note_data(self):
        self._note_blobs(self.net, "data", self.held_blobs)

    def note_twin(self):
        self._note_blobs(self.twin, "data", {})

    def note_diffs(self):
        self._note_blobs(self.net, "diff", {})
        self.note_params("diff")

    def note_params(self, side="data"):
        for name, position in self.param_places():
            self.note(f"{name}[{position}].{side}", getattr(self.net.params[name][position], side))
