#!/usr/bin/env python3
"""Classifies 28 x 28 images with two LSTMs: one reads the rows downwards, the other upwards.

For Fashion-MNIST:

    examples/fashion_mnist/create_lmdb.sh
    train.py examples/fashion_mnist/train_lmdb examples/fashion_mnist/test_lmdb [--gpu 0]
"""

import argparse

import caffe
from caffe import layers, params
from caffe.net_spec import Top
from caffe.proto.caffe_pb2 import NetParameter

ROWS, BATCH, HIDDEN, CLASSES = 28, 100, 64, 10
XAVIER = {"type": "xavier"}


def last_state(name: str, rows: list[Top], net: caffe.NetSpec) -> Top:
    """What an LSTM holds after reading `rows`, each of 1 x BATCH x 1 x 28."""
    settings = {"num_output": HIDDEN, "weight_filler": XAVIER}
    net[name] = layers.LSTM(layers.Concat(*rows, axis=0), net.continues, recurrent_param=settings)
    earlier, last = layers.Slice(net[name], axis=0, slice_point=ROWS - 1, ntop=2)
    net[f"{name}_earlier"] = layers.Silence(earlier, ntop=0)
    state: Top = layers.Reshape(last, shape={"dim": [BATCH, HIDDEN]})
    return state


def row_net(database: str) -> NetParameter:
    net = caffe.NetSpec()
    net.data, net.label = layers.Data(
        source=database,
        backend=params.Data.LMDB,
        batch_size=BATCH,
        transform_param={"scale": 1 / 255},
        ntop=2,
    )
    # An LSTM takes time on axis 0, and for each step whether it continues a sequence.
    images = layers.Reshape(net.data, shape={"dim": [1, BATCH, ROWS, -1]})
    rows = list(layers.Slice(images, axis=2, ntop=ROWS))
    first = layers.DummyData(shape={"dim": [1, BATCH]}, data_filler={"value": 0})
    others = layers.DummyData(shape={"dim": [ROWS - 1, BATCH]}, data_filler={"value": 1})
    net.continues = layers.Concat(first, others, axis=0)

    net.both = layers.Concat(last_state("down", rows, net), last_state("up", rows[::-1], net))
    net.scores = layers.InnerProduct(net.both, num_output=CLASSES, weight_filler=XAVIER)
    net.loss = layers.SoftmaxWithLoss(net.scores, net.label)
    net.accuracy = layers.Accuracy(net.scores, net.label)
    return net.to_proto()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("train_lmdb")
    parser.add_argument("test_lmdb")
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--gpu", type=int, help="the OpenCL device; the CPU by default")
    args = parser.parse_args()
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()

    settings = caffe.SolverParameter(
        train_net_param=row_net(args.train_lmdb),
        test_net_param=[row_net(args.test_lmdb)],
        test_iter=[10000 // BATCH],
        test_interval=args.steps,
        test_initialization=False,
        max_iter=args.steps,
        base_lr=0.01,
        lr_policy="poly",
        power=1,
        momentum=0.9,
        clip_gradients=5,
        display=100,
        random_seed=1,
        snapshot_after_train=False,
    )
    caffe.AdamSolver(settings).solve()


if __name__ == "__main__":
    main()
