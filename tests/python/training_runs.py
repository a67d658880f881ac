"""A small classifier, and ways to run the tools on it."""

import os
import pathlib
import struct

import numpy as np

import caffe
from caffe import layers as L
from checkout import COMMAND, TOOLS, run

TRAIN = [COMMAND, "train", "-solver", "solver.prototxt"]
SAMPLES = 23
PARAMETERS = {"hidden": [(4, 9), (4,)], "score": [(3, 4), (3,)]}


def log_of(words, **options):
    """What a program printed: its standard error, and then its standard output."""
    result = run(*words, **options)
    return result.stderr + result.stdout


def write_images():
    """Writes idx files, and returns the command that makes a database of them."""
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (SAMPLES, 3, 3), np.uint8)
    labels = random.integers(0, 3, SAMPLES, np.uint8)
    pathlib.Path("images").write_bytes(struct.pack(">4I", 0x803, SAMPLES, 3, 3) + pixels.tobytes())
    pathlib.Path("labels").write_bytes(struct.pack(">2I", 0x801, SAMPLES) + labels.tobytes())
    return [TOOLS / "convert_mnist_data", "images", "labels", "db"]


def classifier(batch_size):
    if not os.path.exists("db"):
        run(*write_images())
    spec = caffe.NetSpec()
    spec.x, spec.label = L.Data(
        source="db",
        backend=caffe.params.Data.LMDB,
        batch_size=batch_size,
        transform_param={"scale": 1 / 128, "mean_value": 128},
        ntop=2,
    )
    top = spec.x
    for name, shapes in PARAMETERS.items():
        top = spec[name] = L.InnerProduct(
            top,
            num_output=shapes[0][0],
            weight_filler={"type": "xavier"},
            param=[{"name": f"{name}{i}"} for i in range(2)],
        )
    spec.accuracy = L.Accuracy(spec.score, spec.label)
    spec.loss = L.SoftmaxWithLoss(spec.score, spec.label)
    return spec


def write_solver(spec, settings="max_iter: 6 display: 1"):
    pathlib.Path("net.prototxt").write_text(str(spec.to_proto()))
    pathlib.Path("solver.prototxt").write_text(
        'net: "net.prototxt" base_lr: 0.1 momentum: 0.9 lr_policy: "fixed" random_seed: 5 '
        f'snapshot_prefix: "run" {settings}'
    )


def saved_weights(iteration=6):
    """The snapshot's parameters, one after another."""
    net = caffe.proto.caffe_pb2.NetParameter.FromString(
        pathlib.Path(f"run_iter_{iteration}.caffemodel").read_bytes()
    )
    blobs = [blob for layer in net.layer if layer.name in PARAMETERS for blob in layer.blobs]
    return np.concatenate([np.float32(blob.data) for blob in blobs])


def save_replica(blobs):
    np.save(f"rank{caffe.solver_rank()}.npy", np.concatenate([b.data.ravel() for b in blobs]))


class Witness(caffe.Layer):
    """Shares the classifier's parameters, and saves this rank's copy in every pass."""

    def setup(self, bottom, top):
        for shapes in PARAMETERS.values():
            for shape in shapes:
                self.blobs.add_blob(*shape)

    def reshape(self, bottom, top):
        pass

    def forward(self, bottom, top):
        save_replica(self.blobs)


def with_witness(spec):
    shared = [{"name": f"{name}{i}"} for name in PARAMETERS for i in range(2)]
    spec.witness = L.Python(spec.label, module=__name__, layer="Witness", param=shared, ntop=0)
    return spec
