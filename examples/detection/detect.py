#!/usr/bin/env python3
"""Finds objects in an image with an SSD, prints them, and draws their boxes.

For MobileNet-SSD:

    detect.py deploy.prototxt model.caffemodel street.jpg boxes.png --mean 127.5 --scale 0.007843
"""

import argparse
import pathlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

import caffe


def detect(
    net: caffe.Net, image: Image.Image, mean: list[float], scale: float
) -> NDArray[np.float32]:
    """Rows of class, score, left, top, right and bottom, the last four as shares of the image."""
    blob = net.blobs[net.inputs[0]]
    _, channels, height, width = blob.shape
    resized = image.convert("L" if channels == 1 else "RGB").resize((width, height))
    pixels = np.atleast_3d(np.asarray(resized))[..., ::-1]
    blob.reshape(1, channels, height, width)
    blob.data[0] = ((pixels - np.array(mean)) * scale).transpose(2, 0, 1)
    rows = net.forward()[net.outputs[0]]
    if rows.shape[-1] != 7:
        raise SystemExit("the net's output is not that of a DetectionOutput layer")
    return rows[0, 0, :, 1:]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("model", "weights", "image", "output"):
        parser.add_argument(name)
    parser.add_argument("--mean", type=float, nargs="+", default=[0], help="one value, or B G R")
    parser.add_argument("--scale", type=float, default=1, help="to multiply by after that")
    parser.add_argument("--threshold", type=float, default=0.5, help="the lowest score to show")
    parser.add_argument("--labels", type=pathlib.Path, help="a name a line, background included")
    parser.add_argument("--gpu", type=int, help="the OpenCL device; the CPU by default")
    args = parser.parse_args()
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()
    net = caffe.Net(args.model, caffe.TEST, weights=args.weights)
    net.keep_only()
    names = dict(enumerate(args.labels.read_text().splitlines())) if args.labels else {}

    image = ImageOps.exif_transpose(Image.open(args.image)).convert("RGB")
    rows = detect(net, image, args.mean, args.scale)
    pen = ImageDraw.Draw(image)
    for label, score, *shares in rows[(rows[:, 0] >= 0) & (rows[:, 1] >= args.threshold)]:
        box = [round(share * side) for share, side in zip(shares, image.size * 2, strict=True)]
        caption = f"{names.get(int(label), int(label))}: {score:.2f}"
        print(caption, *box)
        pen.rectangle(box, outline="red", width=2)
        corner = (max(box[0], 0) + 4, max(box[1], 0) + 3)
        pen.text(corner, caption, fill="white", font_size=14, stroke_width=2, stroke_fill="red")
    image.save(args.output)


if __name__ == "__main__":
    main()
