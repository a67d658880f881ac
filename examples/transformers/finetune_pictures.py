#!/usr/bin/env python3
"""Fine-tunes a vision transformer on a folder of pictures for each class, and exports it to ONNX.

    pip install onnxruntime
    finetune_pictures.py vit.onnx photos tuned -mean 127.5 -std 127.5 [-gpu 0]

Further flags are those of `caffe finetune`. PyTorch writes such a model:

    model = timm.create_model("vit_tiny_patch16_224", pretrained=True).eval()
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), "vit.onnx")
"""

import argparse
import os
import pathlib
import subprocess

import numpy as np
import onnx
import onnxruntime

import caffe
from caffe.export import to_onnx


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("photos", type=pathlib.Path)
    parser.add_argument("output", type=pathlib.Path)
    args, flags = parser.parse_known_args()

    files = ["-model", args.model, "-data", args.photos, "-output", args.output]
    os.environ["PATH"] = f"build/tools:{os.environ['PATH']}"  # Else the installed command runs.
    subprocess.run(["caffe", "finetune", *files, *flags], check=True)
    tuned = caffe.load(args.output / "best.caffemodel")
    onnx.save(to_onnx(tuned.net), args.output / "best.onnx")

    one_of_each = [min((args.photos / name).iterdir()) for name in tuned.classes]
    batch = {tuned.net.inputs[0]: np.stack([tuned.prepare(path) for path in one_of_each])}
    (ours,) = tuned.net.run(batch).values()
    (theirs,) = onnxruntime.InferenceSession(args.output / "best.onnx").run(None, batch)
    print(f"largest difference from ONNX Runtime: {np.abs(theirs - ours).max():.1e}")


if __name__ == "__main__":
    main()
