#!/usr/bin/env python3
"""Saves Fashion-MNIST as PNG files: FOLDER/train/CLASS/N.png and FOLDER/val/CLASS/N.png."""

import argparse
import gzip
import pathlib

import numpy as np
from PIL import Image

CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat"]
CLASSES += ["sandal", "shirt", "sneaker", "bag", "ankle_boot"]
SIDE = 28


def save_part(source: pathlib.Path, stem: str, folder: pathlib.Path, most: int | None) -> None:
    pixels = gzip.decompress((source / f"{stem}-images-idx3-ubyte.gz").read_bytes())
    numbers = gzip.decompress((source / f"{stem}-labels-idx1-ubyte.gz").read_bytes())
    pictures = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, SIDE, SIDE)
    labels = np.frombuffer(numbers, np.uint8, offset=8)
    for label, name in enumerate(CLASSES):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in np.flatnonzero(labels == label)[:most]:
            Image.fromarray(pictures[number]).save(folder / name / f"{number}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--per-class", type=int, help="at most so many in each folder")
    parser.add_argument(
        "--source",
        type=pathlib.Path,
        default="/usr/share/datasets/fashion-mnist",
        help="the folder of the four .gz files; by default that of Debian's dataset-fashion-mnist",
    )
    args = parser.parse_args()
    for stem, part in (("train", "train"), ("t10k", "val")):
        save_part(args.source, stem, args.folder / part, args.per_class)


if __name__ == "__main__":
    main()
