#!/usr/bin/env python3
"""Times an ImageData layer beside PyTorch's DataLoader, on the same pictures and cores in one run.

Both give batches of random resized crops, mirrored and normalised, from a folder of classes. Run
this with a Python that has Doppio and Pillow.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

BATCH, CROP = 64, 224
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
CORES = len(os.sched_getaffinity(0))


def write_photos(folder: Path, count: int = 512) -> None:
    """JPEGs of 500x375 with detail at every scale, and about the bytes of ImageNet's."""
    random = np.random.default_rng(1)
    for number in range(count):
        pixels = np.full((375, 500, 3), 128.0)
        for side, channels, strength in ((4, 3, 70), (32, 3, 30), (128, 1, 30), (400, 1, 35)):
            noise = random.integers(256, size=(side, side, channels), dtype=np.uint8).squeeze()
            detail = Image.fromarray(noise).resize((500, 375), Image.Resampling.BILINEAR)
            pixels += (np.atleast_3d(np.asarray(detail)) / 128 - 1) * strength
        path = folder / str(number % 8) / f"{number}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=95)


def doppio_batches(folder: str, cache_mb: int) -> Iterator[object]:
    """Batches without end from an ImageData layer."""
    import caffe

    spec = caffe.NetSpec()
    spec.data, spec.label = caffe.layers.ImageData(
        source=folder,
        batch_size=BATCH,
        shuffle=True,
        cache_mb=cache_mb,
        ntop=2,
        transform_param={
            "crop_size": CROP,
            "random_aspect_ratio_param": {"min_area_ratio": 0.08, "aspect_ratio_change": 0.75},
            "mirror": True,
            "bgr2rgb": True,
            "mean_value": [255 * value for value in MEAN],
            "std_value": [255 * value for value in DEVIATION],
        },
    )
    with tempfile.NamedTemporaryFile("w", suffix=".prototxt") as model:
        print(spec.to_proto(), file=model, flush=True)
        net = caffe.Net(model.name, caffe.TRAIN)
    while True:
        yield net.forward()


def torch_batches(folder: str) -> Iterator[object]:
    """Batches without end from a DataLoader that has a worker for each core."""
    from torch.utils import data
    from torchvision import datasets, transforms

    steps = [
        transforms.RandomResizedCrop(CROP),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, DEVIATION),
    ]
    photos = datasets.ImageFolder(folder, transforms.Compose(steps))
    # One long epoch, so that the workers never stop between two.
    order = data.RandomSampler(photos, num_samples=10**9)
    yield from data.DataLoader(photos, BATCH, sampler=order, num_workers=CORES)


LOADERS: dict[str, Callable[[str], Iterator[object]]] = {
    "Doppio": functools.partial(doppio_batches, cache_mb=0),
    "Doppio, cached": functools.partial(doppio_batches, cache_mb=1024),
    "PyTorch": torch_batches,
}


def processor_seconds() -> float:
    """Of this process and its living children."""
    ticks = 0
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = status.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[1]) == os.getpid():
            ticks += int(fields[11]) + int(fields[12])
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


def measure(batches: Iterator[object], count: int) -> tuple[float, float]:
    """Pictures a second, and microseconds of processor time for each."""
    for _ in range(max(8, 2 * CORES)):  # Fills the cache, and uses up what was loaded ahead.
        next(batches)
    start, processor_start = time.perf_counter(), processor_seconds()
    for _ in range(count):
        next(batches)
    pictures = count * BATCH
    rate = pictures / (time.perf_counter() - start)
    return rate, 1e6 * (processor_seconds() - processor_start) / pictures


def main() -> None:
    """Runs each loader in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="a Python with PyTorch and torchvision")
    parser.add_argument("--photos", help="a folder of classes; by default, generated pictures")
    parser.add_argument("--batches", type=int, default=20 * CORES, help="for each figure")
    parser.add_argument("--measure", choices=LOADERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(measure(LOADERS[args.measure](args.photos), args.batches)))
        return

    with tempfile.TemporaryDirectory() as generated:
        if not args.photos:
            write_photos(Path(generated))
        print(f"| loader on {CORES} cores | pictures a second | processor time for each, µs |")
        print("|---|---|---|")
        for name in LOADERS:
            python = args.torch if name == "PyTorch" else sys.executable
            if python is None:
                continue
            command = [python, __file__, "--measure", name, "--batches", str(args.batches)]
            printed = subprocess.check_output(
                [*command, "--photos", args.photos or generated],
                env={**os.environ, "GLOG_minloglevel": "1"},
            )
            rate, cost = json.loads(printed)
            print(f"| {name} | {rate:,.0f} | {cost:,.0f} |")


if __name__ == "__main__":
    main()
