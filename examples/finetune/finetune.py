#!/usr/bin/env python3
"""Fine-tunes timm's ImageNet ResNet-50 to tell your own classes apart.

    finetune.py IMAGES OUTPUT [--gpu 0]

IMAGES has a folder of pictures for each class; every fifth is kept back for a test. OUTPUT gets
deploy.prototxt, weights.safetensors and labels.txt. The first run downloads 100 MB of weights
(timm/resnet50.a1_in1k by Ross Wightman, Apache-2.0), for which it needs huggingface_hub.
"""

import argparse
import pathlib

import numpy as np
from google.protobuf import text_format
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps

import caffe
from caffe.proto.caffe_pb2 import NetParameter

MODEL = pathlib.Path(__file__).resolve().parents[2] / "models/timm_resnet50/deploy.prototxt"
MEAN = np.array([123.675, 116.28, 103.53])
SCALE = 1 / np.array([58.395, 57.12, 57.375])

Sample = tuple[pathlib.Path, int]


def deploy_net(classes: int, side: int) -> NetParameter:
    net = text_format.Parse(MODEL.read_text(), NetParameter())
    net.layer[0].input_param.shape[0].dim[2:] = [side, side]
    # Under a new name, the last layer gets none of the trained weights.
    net.layer[-2].name = "classifier"
    net.layer[-2].inner_product_param.num_output = classes
    return net


def training_net(deploy: NetParameter, batch: int) -> NetParameter:
    """Only the last stage and the classifier learn, and BatchNorm keeps ImageNet's statistics."""
    net = NetParameter(layer=deploy.layer)
    data, *body, classifier, loss = net.layer
    data.top.append("label")
    data.input_param.shape[0].dim[0] = batch
    data.input_param.shape.add(dim=[batch])
    for layer in body:
        if layer.type == "BatchNorm":
            layer.batch_norm_param.use_global_stats = True
        elif layer.type in ("Convolution", "Scale") and not layer.name.startswith("layer4"):
            for param in layer.param or [layer.param.add()]:
                param.lr_mult = 0
    for _ in ("weights", "bias"):
        classifier.param.add(lr_mult=10)
    loss.type, loss.name, loss.top[0] = "SoftmaxWithLoss", "loss", "loss"
    loss.bottom.append("label")
    return net


def load(samples: list[Sample], side: int) -> NDArray[np.float64]:
    upright = (ImageOps.exif_transpose(Image.open(path)) for path, _ in samples)
    images = [image.convert("RGB").resize((side, side)) for image in upright]
    pixels: NDArray[np.float64] = (np.array(images) - MEAN) * SCALE
    return pixels.transpose(0, 3, 1, 2)


def train(deploy: NetParameter, samples: list[Sample], args: argparse.Namespace) -> caffe.Net:
    solver = caffe.AdamSolver(
        caffe.SolverParameter(
            net_param=training_net(deploy, args.batch),
            base_lr=1e-4,
            lr_policy="poly",
            power=1,
            max_iter=args.steps,
            momentum=0.9,
            display=10,
            snapshot_after_train=False,
        )
    )
    solver.net.copy_from(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    solver.net.keep_only()
    random = np.random.default_rng(0)
    for _ in range(args.steps):
        batch = [samples[i] for i in random.integers(len(samples), size=args.batch)]
        solver.net.blobs["data"].data[...] = load(batch, args.side)
        solver.net.blobs["label"].data[...] = [label for _, label in batch]
        solver.step(1)
    return solver.net


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("images", type=pathlib.Path)
    parser.add_argument("output", type=pathlib.Path)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--side", type=int, default=224, help="to which images are resized")
    parser.add_argument("--gpu", type=int, help="the OpenCL device; the CPU by default")
    args = parser.parse_args()
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()

    files = sorted(args.images.glob("*/*"))
    files = [path for path in files if path.suffix.lower() in Image.registered_extensions()]
    classes = sorted({path.parent.name for path in files})
    if len(classes) < 2:
        parser.error(f"{args.images} needs a folder of pictures for each of two or more classes")
    samples = [(path, classes.index(path.parent.name)) for path in files]
    held_out = samples[::5]
    del samples[::5]

    model, weights = args.output / "deploy.prototxt", args.output / "weights.safetensors"
    deploy = deploy_net(len(classes), args.side)
    args.output.mkdir(parents=True, exist_ok=True)
    train(deploy, samples, args).save(weights)
    model.write_text(str(deploy))
    (args.output / "labels.txt").write_text("".join(f"{name}\n" for name in classes))

    net = caffe.Net(model, caffe.TEST, weights=weights)
    net.keep_only()
    right = sum(
        net.forward(data=load([(path, label)], args.side))["prob"].argmax() == label
        for path, label in held_out
    )
    print(f"{right} of {len(held_out)} held-out images are classified correctly")


if __name__ == "__main__":
    main()
