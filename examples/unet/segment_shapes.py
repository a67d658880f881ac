#!/usr/bin/env python3
"""Trains a small U-Net to mark discs and boxes, pixel by pixel, from files of pictures and masks.

It first draws those files, unless their folder exists. A box is drawn as an outline, so only its
surroundings tell its inside from the background. Prints how well the net does on the pictures that
were held back, and draws some of them above their segmentations.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import caffe
from caffe import layers, params
from caffe.net_spec import Top
from caffe.proto.caffe_pb2 import NetParameter

PICTURES, HELD_BACK, BATCH, SIDE = 400, 40, 8, 32
COLORS = {"background": (0, 0, 0), "disc": (230, 159, 0), "box": (86, 180, 233)}
MSRA = {"type": "msra"}


def draw_shapes(folder: Path) -> None:
    """Writes noisy pictures of two shapes side by side, and for each a mask of the same name."""
    random = np.random.default_rng(1)
    rows, columns = np.mgrid[:SIDE, :SIDE]
    for part in ("pictures", "masks"):
        (folder / part).mkdir(parents=True)
    for number in range(PICTURES):
        grey = random.normal(64, 25, (SIDE, SIDE))
        classes = np.zeros((SIDE, SIDE), np.uint8)
        for middle in (SIDE // 4, 3 * SIDE // 4):
            radius, is_box = random.uniform(4, 7), random.integers(2)
            down = abs(rows - random.uniform(radius, SIDE - radius))
            across = abs(columns - middle - random.uniform(-1, 1))
            depth = radius - (np.maximum(down, across) if is_box else np.hypot(down, across))
            grey[(depth > 0) & (depth <= (1 if is_box else radius))] += 128
            classes[depth > 0] = 1 + is_box
        Image.fromarray(grey.clip(0, 255).astype(np.uint8)).save(folder / f"pictures/{number}.png")
        mask = Image.fromarray(classes)
        mask.putpalette([value for color in COLORS.values() for value in color])
        mask.save(folder / f"masks/{number}.png")


def convolve_twice(top: Top, channels: int) -> Top:
    for _ in range(2):
        top = layers.Convolution(top, num_output=channels, kernel_size=3, pad=1, weight_filler=MSRA)
        top = layers.BN(top, bn_mode=params.BN.LEARN, in_place=True)
        top = layers.ReLU(top, in_place=True)
    return top


def u_shape(top: Top, channels: int, levels: int) -> Top:
    """Joins fine features with those of a smaller U, which sees more of the image."""
    fine = convolve_twice(top, channels)
    if levels == 1:
        return fine
    pooled = layers.Pooling(fine, pool=params.Pooling.MAX, kernel_size=2, stride=2)
    coarse = layers.Upsample(u_shape(pooled, 2 * channels, levels - 1), scale=2)
    return convolve_twice(layers.MergeCrop(coarse, fine, backward=[True, True]), channels)


def unet(folder: Path, is_training: bool) -> NetParameter:
    """For testing, one batch holds all the pictures that are held back."""
    net = caffe.NetSpec()
    net.data, net.label = layers.ImageMaskData(
        image_data_param={
            "source": str(folder / "pictures"),
            "mask_folder": str(folder / "masks"),
            "validation_share": HELD_BACK / PICTURES,
            "batch_size": BATCH if is_training else HELD_BACK,
            "shuffle": is_training,
            "is_color": False,
        },
        transform_param={"mean_value": 64, "std_value": 128, "mirror": is_training},
        ntop=2,
    )
    features = u_shape(net.data, channels=8, levels=3)
    net.scores = layers.Convolution(
        features, num_output=len(COLORS), kernel_size=1, weight_filler=MSRA
    )
    net.loss = layers.SoftmaxWithLoss(net.scores, net.label)
    return net.to_proto()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--folder", type=Path, default="shapes")
    parser.add_argument("--picture", default="shapes.png")
    parser.add_argument("--gpu", type=int, help="the OpenCL device; the CPU by default")
    args = parser.parse_args()
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()
    if not args.folder.exists():
        draw_shapes(args.folder)

    settings = caffe.SolverParameter(
        train_net_param=unet(args.folder, is_training=True),
        test_net_param=[unet(args.folder, is_training=False)],
        test_iter=[1],
        test_interval=args.steps,
        test_initialization=False,
        max_iter=args.steps,
        base_lr=0.01,
        lr_policy="poly",
        power=1,
        momentum=0.9,
        display=50,
        random_seed=1,
    )
    solver = caffe.AdamSolver(settings)
    solver.step(args.steps)

    net = solver.test_nets[0]
    net.share_with(solver.net)
    found = net.forward(["scores"])["scores"].argmax(axis=1)
    images, labels = net.blobs["data"].data, net.blobs["label"].data
    for number, name in enumerate(COLORS):
        said, true = found == number, labels[:, 0] == number
        print(f"{name}: intersection over union {(said & true).sum() / (said | true).sum():.3f}")
    grey = np.hstack(list(128 * images[:BATCH, 0] + 64))[..., None].repeat(3, axis=2)
    colored = np.array(list(COLORS.values()))[np.hstack(list(found[:BATCH]))]
    Image.fromarray(np.vstack([grey, colored]).astype(np.uint8)).save(args.picture)


if __name__ == "__main__":
    main()
