"""The smallest net that trains, and ways to start, limit and stop its runs."""

import contextlib
import pathlib
import resource
import subprocess

from checkout import COMMAND, command
from net_text import layer, write_file
from small_nets import CHILD_ENV

TRAIN = ["train", "-solver", "solver.prototxt"]
ENDLESS = "max_iter: 2000000000 display: 2000000000"


def dense(bottom, top):
    return layer(
        "InnerProduct",
        bottom,
        top,
        "inner_product_param { num_output: 1 weight_filler { value: 1 } }",
    )


LINE = (
    layer(
        "DummyData",
        "",
        "x t",
        "dummy_data_param { shape { dim: [1, 1] } shape { dim: [1, 1] } "
        "data_filler { value: 1 } data_filler { value: 0 } }",
    )
    + dense("x", "y")
    + layer("EuclideanLoss", "y t", "loss")
)


def write_run(settings, net=LINE, rate=0.1, prefix="run"):
    write_file("net.prototxt", net)
    return write_file(
        "solver.prototxt",
        f'net: "net.prototxt" lr_policy: "fixed" base_lr: {rate} snapshot_prefix: "{prefix}" '
        + settings,
    )


def train(settings, *flags, status=0, **options):
    """The log of `caffe train`."""
    write_run(settings, **options)
    return command(*TRAIN, *flags, status=status).stderr


@contextlib.contextmanager
def live(*words, until="Iteration 0"):
    """A program that has logged `until`. It is killed in the end."""
    with subprocess.Popen(words, env=CHILD_ENV, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(until in line for line in process.stderr)
            yield process
        finally:
            process.kill()


def limited(limit, size, *words):
    """The outcome of the `caffe` command under one of the `resource` module's limits."""
    return subprocess.run(
        [COMMAND, *words],
        env={**CHILD_ENV, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        capture_output=True,
        text=True,
        timeout=120,
    )


def contents(name):
    return pathlib.Path(name).read_bytes()


def files_here():
    """The contents of every file in and below the working folder, by name."""
    return {str(path): path.read_bytes() for path in pathlib.Path().rglob("*") if path.is_file()}
