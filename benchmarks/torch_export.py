"""Writes the PyTorch twin of a net as an ONNX file, for compare.py. Needs no GPU."""

import argparse
from pathlib import Path

import torch
from torch_nets import make_twin


def main() -> None:
    """Exports the net for one size of input."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net")
    parser.add_argument("first_axis", type=int, help="of the input")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    twin = make_twin(options.net, options.first_axis, channels_last=False)
    # The exporter may merge equal parameters and drop biases of zero, and leave less to train.
    with torch.no_grad():
        for parameter in twin.net.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=1e-3)

    options.output.parent.mkdir(parents=True, exist_ok=True)
    unfinished = options.output.with_suffix(".part.onnx")
    torch.onnx.export(
        twin.net.eval(),
        (twin.inputs,),
        unfinished,
        input_names=["data"],
        output_names=["scores"],
        dynamo=True,
        external_data=False,
    )
    unfinished.replace(options.output)


if __name__ == "__main__":
    main()
