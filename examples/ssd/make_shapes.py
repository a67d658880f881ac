#!/usr/bin/env python3
"""Draws pictures of discs, boxes and triangles, and annotates them in YOLO's format.

Writes FOLDER/train.txt and FOLDER/test.txt, which list them for convert_annoset.
"""

import argparse
import pathlib

import numpy as np
from PIL import Image, ImageDraw

SIDE = 96
DISC, BOX, TRIANGLE = range(3)
QUARTERS = [(0, 0), (0, SIDE // 2), (SIDE // 2, 0), (SIDE // 2, SIDE // 2)]


def draw_picture(random: np.random.Generator) -> tuple[Image.Image, str]:
    """Up to three shapes on noise, and a line for each: its class, centre and size."""
    noise = random.integers(60, size=3) + random.integers(50, size=(SIDE, SIDE, 3))
    picture = Image.fromarray(noise.astype(np.uint8))
    pen, lines = ImageDraw.Draw(picture), ""
    for quarter in random.permutation(QUARTERS)[: random.integers(1, 4)]:
        size = random.integers(20, 38) + random.integers(8, size=2)
        corner = quarter + random.integers(SIDE // 2 - size + 1)
        left, top, right, bottom = (int(edge) for edge in (*corner, *(corner + size - 1)))
        colour = tuple(int(value) for value in random.integers(120, 256, size=3))
        kind = random.integers(3)
        if kind == DISC:
            pen.ellipse((left, top, right, bottom), colour)
        elif kind == BOX:
            pen.rectangle((left, top, right, bottom), colour)
        else:
            pen.polygon([(left, bottom), ((left + right) / 2, top), (right, bottom)], colour)
        shares = np.concatenate([corner + size / 2, size]) / SIDE
        lines += f"{kind} {' '.join(f'{share:.5f}' for share in shares)}\n"
    return picture, lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--train", type=int, default=2000, help="how many pictures to train on")
    parser.add_argument("--test", type=int, default=200, help="how many to test on")
    args = parser.parse_args()
    random = np.random.default_rng(1)
    for part, count in (("train", args.train), ("test", args.test)):
        (args.folder / part).mkdir(parents=True, exist_ok=True)
        stems = [f"{part}/{number}" for number in range(count)]
        for stem in stems:
            picture, lines = draw_picture(random)
            picture.save(args.folder / f"{stem}.jpg", quality=90)
            (args.folder / f"{stem}.txt").write_text(lines)
        listing = "".join(f"{stem}.jpg {stem}.txt\n" for stem in stems)
        (args.folder / f"{part}.txt").write_text(listing)


if __name__ == "__main__":
    main()
