#!/usr/bin/env python3
"""Fine-tunes a timm model with `caffe finetune`, and with the same recipe in PyTorch.

    examples/fashion_mnist/save_folders.py fashion
    benchmarks/finetune_compare.py fashion --gpu 0

FOLDER has train/ and val/, each with a folder for each class. Prints each side's accuracy on val/
at its least validation loss, and its seconds from reading the model to that figure. Needs torch,
torchvision, timm and onnx. Both sides get the model with BatchNorm's statistics fixed and apart.
"""

import argparse
import math
import os
import pathlib
import re
import subprocess
import tempfile
import time
from typing import Any

import timm
import torch
from torchvision import datasets, transforms

COMMAND = pathlib.Path(__file__).resolve().parents[1] / "build/tools/caffe"
RATE, HEAD_FACTOR, DECAY, SMOOTHING = 1e-4, 10, 0.05, 0.1


def run_doppio(args: argparse.Namespace, work: pathlib.Path) -> tuple[float, float]:
    model = timm.create_model(args.model, pretrained=True).eval()
    sample = (torch.zeros(1, 3, args.side, args.side),)
    torch.onnx.export(model, sample, work / "model.onnx", dynamo=False, do_constant_folding=False)
    words = [args.caffe, "finetune", "-model", work / "model.onnx", "-data", args.folder]
    words += ["-output", work / "tuned", "-epochs", args.epochs, "-batch", args.batch]
    if args.gpu is not None:
        words += ["-gpu", args.gpu, "-precision", args.precision]
    start = time.perf_counter()
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    found = re.search(r"get (\d+) of (\d+) validation pictures right", result.stderr)
    if not found:
        raise SystemExit(result.stderr)
    return int(found[1]) / int(found[2]), seconds


def loader(args: argparse.Namespace, part: str) -> Any:
    if part == "train":
        view = [
            transforms.RandomResizedCrop(args.side, (0.4, 1)),
            transforms.RandomHorizontalFlip(),
        ]
    else:
        view = [transforms.Resize(round(args.side / 0.875)), transforms.CenterCrop(args.side)]
    colours = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    steps = transforms.Compose([*view, transforms.ToTensor(), colours])
    return torch.utils.data.DataLoader(
        datasets.ImageFolder(args.folder / part, steps),
        args.batch,
        shuffle=part == "train",
        num_workers=len(os.sched_getaffinity(0)),
        persistent_workers=True,
        pin_memory=args.gpu is not None,
    )


def optimizer_for(model: Any) -> Any:
    head = set(model.get_classifier().parameters())
    groups = [
        {
            "params": [
                p for p in model.parameters() if (p in head, p.ndim > 1) == (is_head, decays)
            ],
            "lr": RATE * (HEAD_FACTOR if is_head else 1),
            "weight_decay": DECAY if decays else 0,
        }
        for is_head in (False, True)
        for decays in (False, True)
    ]
    return torch.optim.AdamW(groups, fused=True)


def run_pytorch(args: argparse.Namespace) -> tuple[float, float]:
    start = time.perf_counter()
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = True
    device = torch.device("cpu" if args.gpu is None else f"cuda:{args.gpu}")
    training, validation = loader(args, "train"), loader(args, "val")
    model = timm.create_model(
        args.model, pretrained=True, num_classes=len(training.dataset.classes)
    )
    for values in model.get_classifier().parameters():
        torch.nn.init.zeros_(values)
    model.to(device, memory_format=torch.channels_last).eval()  # Which fixes the statistics.
    optimizer = optimizer_for(model)
    steps = args.epochs * len(training)
    warm = max(1, round(min(1, args.epochs / 10) * len(training)))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda i: (
            i / warm if i < warm else (1 + math.cos(math.pi * (i - warm) / (steps - warm))) / 2
        ),
    )

    def judge(pictures: Any, labels: Any) -> tuple[Any, Any]:
        labels = labels.to(device, non_blocking=True)
        with torch.autocast(
            device.type,
            enabled=args.gpu is not None and args.precision == "bf16",
            dtype=torch.bfloat16,
        ):
            scores = model(pictures.to(device, non_blocking=True)).float()
        loss = torch.nn.functional.cross_entropy(scores, labels, label_smoothing=SMOOTHING)
        return loss, (scores.argmax(1) == labels).sum()

    tests = []
    for _ in range(args.epochs):
        for batch in training:
            optimizer.zero_grad()
            judge(*batch)[0].backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            results = [(*judge(*batch), len(batch[1])) for batch in validation]
        loss = float(sum(mean * count for mean, _, count in results))
        tests.append((loss, int(sum(right for _, right, _ in results)) / len(validation.dataset)))
    return min(tests)[1], time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--gpu", type=int, help="the device's number; the CPU by default")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16", help="on a GPU")
    parser.add_argument("--caffe", default=COMMAND, help="the command")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        results = {"Doppio": run_doppio(args, pathlib.Path(work)), "PyTorch": run_pytorch(args)}
    for name, (accuracy, seconds) in results.items():
        print(f"{name:8} {100 * accuracy:6.2f} %  {seconds:8.1f} s")


if __name__ == "__main__":
    main()
