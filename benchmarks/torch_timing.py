"""Times one net with PyTorch on CUDA device 0, for compare.py, and prints the figures as JSON.

Passes are replayed as CUDA graphs, which leaves Python's overhead out. tf32 and the 16-bit
precisions use channels-last tensors; 16-bit training is autocast over fp32 weights.
"""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from torch_nets import Twin, make_twin

_NARROW_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def _milliseconds(run: Callable[[], None], iterations: int) -> float:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    graph.replay()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(iterations):
        graph.replay()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / iterations * 1e3


def _step_milliseconds(twin: Twin, run: Any, narrow: Any, iterations: int) -> float:
    sgd = torch.optim.SGD(twin.net.parameters(), 1e-4, momentum=0.9, weight_decay=1e-4, fused=True)

    def step() -> None:
        sgd.zero_grad()
        with torch.autocast("cuda", narrow, enabled=narrow is not None, cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(run(twin.inputs), twin.labels)
        loss.backward()
        sgd.step()

    return _milliseconds(step, iterations)


def _inference_milliseconds(twin: Twin, run: Any, narrow: Any, iterations: int) -> float:
    twin.net.eval()
    inputs = twin.inputs
    if narrow is not None:  # Inference holds its weights in 16 bits instead of casting them.
        twin.net.to(narrow)
        inputs = inputs.to(narrow) if inputs.is_floating_point() else inputs

    def infer() -> None:
        with torch.no_grad():
            run(inputs)

    return _milliseconds(infer, iterations)


def main() -> None:
    """Times a training step, and then an inference pass."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net")
    parser.add_argument("precision", choices=["fp32", "tf32", *_NARROW_TYPES])
    parser.add_argument("mode", choices=["eager", "compiled"])
    parser.add_argument("first_axis", type=int, help="of the input")
    parser.add_argument("iterations", type=int)
    options = parser.parse_args()

    is_exact = options.precision == "fp32"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = not is_exact
    torch.backends.cuda.matmul.allow_tf32 = not is_exact
    # Compiled inference then takes the weights as constants, and folds BatchNorm into them.
    torch._inductor.config.freezing = True
    with torch.device("cuda"):
        twin = make_twin(options.net, options.first_axis, channels_last=not is_exact)
    run = torch.compile(twin.net) if options.mode == "compiled" else twin.net
    narrow = _NARROW_TYPES.get(options.precision)
    figures = {
        "device": torch.cuda.get_device_name(0),
        "step_ms": _step_milliseconds(twin, run, narrow, options.iterations),
        "forward_ms": _inference_milliseconds(twin, run, narrow, options.iterations),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
