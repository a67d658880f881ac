#!/usr/bin/env python3
"""Fine-tunes a BERT to sort texts into classes, and exports it to ONNX.

    pip install "tokenizers>=1" onnxruntime
    caffe import -model bert.onnx -output bert.prototxt
    finetune_text.py bert.prototxt bert.caffemodel tokenizer.json texts.csv tuned.onnx [--gpu 0]

The model is an encoder whose one output is batch x length x width. The table has the columns
"label" and "text". A fifth of its rows is held back for validation.
"""

import argparse
import csv
import pathlib
import random

import numpy as np
import onnx
import onnxruntime
from google.protobuf import text_format
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

import caffe
from caffe.export import to_onnx
from caffe.proto.caffe_pb2 import NetParameter

BATCH, LONGEST = 16, 128

# The first token of a BERT stands for the whole text.
HEAD = """
layer {{
  name: "first_token" type: "StridedSlice" bottom: "{tokens}" top: "first_token"
  strided_slice_param {{ axis: 1 start: 0 end: 1 }}
}}
layer {{
  name: "scores" type: "InnerProduct" bottom: "first_token" top: "scores"
  param {{ lr_mult: 10 }} param {{ lr_mult: 10 }}
  inner_product_param {{ num_output: {classes} weight_filler {{ type: "gaussian" std: 0.02 }} }}
}}
layer {{
  name: "label" type: "Input" top: "label" include {{ phase: TRAIN }}
  input_param {{ shape {{ dim: 1 }} }}
}}
layer {{
  name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss"
  include {{ phase: TRAIN }}
}}
"""

Arrays = dict[str, NDArray[np.int64]]


def with_head(encoder: str, classes: int) -> NetParameter:
    net = text_format.Parse(pathlib.Path(encoder).read_text(), NetParameter())
    return text_format.Merge(HEAD.format(tokens=net.layer[-1].top[0], classes=classes), net)


def encode(tokenizer: CompiledTokenizer, texts: list[str], inputs: list[str]) -> Arrays:
    """The arrays for those of a BERT's inputs that this one has, padded to the longest text."""
    encodings = tokenizer.encode_batch(
        texts, padding=Padding(pad_to_multiple_of=8), truncation=Truncation(LONGEST)
    )
    arrays = {
        "input_ids": np.array([text.ids for text in encodings]),
        "attention_mask": np.array([text.attention_mask for text in encodings]),
        "token_type_ids": np.array([text.type_ids for text in encodings]),
    }
    return {name: arrays[name] for name in inputs}


def train(net: NetParameter, weights: str, batches: list[Arrays], epochs: int) -> caffe.Net:
    settings = caffe.SolverParameter(
        net_param=net,
        weights=[weights],
        type="AdamW",
        max_iter=epochs * len(batches),
        base_lr=5e-5,
        lr_policy="linear",
        warmup_iter=epochs * len(batches) // 10,
        momentum=0.9,
        weight_decay=0.01,
        clip_gradients=1,
        display=len(batches),
        average_loss=len(batches),
        random_seed=1,
    )
    solver = caffe.get_solver(settings)
    for batch in batches * epochs:
        for name, values in batch.items():
            solver.net.blobs[name].reshape(*values.shape)
            solver.net.blobs[name].data[...] = values
        solver.step(1)
    return solver.net


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("prototxt", "weights", "tokenizer", "table", "output"):
        parser.add_argument(name)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--gpu", type=int, help="the OpenCL device; the CPU by default")
    args = parser.parse_args()
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()

    with open(args.table, newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    random.Random(1).shuffle(rows)
    classes = sorted({row["label"] for row in rows})
    tokenizer = Tokenizer.from_file(args.tokenizer).compile()

    definition = with_head(args.prototxt, len(classes))
    deploy = pathlib.Path(args.output).with_suffix(".prototxt")
    deploy.write_text(str(definition))
    net = caffe.Net(deploy, caffe.TEST)

    def batches_of(rows: list[dict[str, str]]) -> list[Arrays]:
        return [
            encode(tokenizer, [row["text"] for row in part], net.inputs)
            | {"label": np.array([classes.index(row["label"]) for row in part])}
            for part in (rows[first : first + BATCH] for first in range(0, len(rows), BATCH))
        ]

    held_back = len(rows) // 5
    net.share_with(train(definition, args.weights, batches_of(rows[held_back:]), args.epochs))
    onnx.save(to_onnx(net), args.output)

    session = onnxruntime.InferenceSession(args.output)
    right, difference = 0, 0.0
    for batch in batches_of(rows[:held_back]):
        labels = batch.pop("label")
        scores = net.run(batch)["scores"]
        right += int((scores.argmax(axis=1) == labels).sum())
        difference = max(difference, np.abs(session.run(None, batch)[0] - scores).max())
    print(f"classes: {classes}")
    print(f"validation accuracy: {right / held_back:.3f}")
    print(f"largest difference from ONNX Runtime: {difference:.1e}")


if __name__ == "__main__":
    main()
