"""Times torchvision's nets with PyTorch and cuDNN on CUDA device 0.

Passes are replayed as CUDA graphs, which leaves Python's overhead out. tf32 and the 16-bit
precisions use channels-last tensors; 16-bit training is autocast over fp32 weights.
"""

import time
from collections.abc import Callable

import torch
import torchvision

_NARROW_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_ONE_HEAD = {"aux_logits": False, "init_weights": False}
_OPTIONS = {"googlenet": _ONE_HEAD, "inception_v3": _ONE_HEAD}


def device_name() -> str:
    """The card that PyTorch runs on."""
    return str(torch.cuda.get_device_name(0))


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


def measure(name: str, batch: int, precision: str, iterations: int) -> tuple[float, float]:
    """Returns the milliseconds of a training step and of an inference pass."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = precision != "fp32"
    torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
    layout = torch.contiguous_format if precision == "fp32" else torch.channels_last
    narrow = _NARROW_TYPES.get(precision)
    size = 299 if name == "inception_v3" else 224
    with torch.device("cuda"):
        net = getattr(torchvision.models, name)(**_OPTIONS.get(name, {})).to(memory_format=layout)
        images = torch.randn(batch, 3, size, size).to(memory_format=layout)
        labels = torch.randint(1000, (batch,))
    sgd = torch.optim.SGD(net.parameters(), 1e-4, momentum=0.9, weight_decay=1e-4, fused=True)

    def step() -> None:
        sgd.zero_grad()
        with torch.autocast("cuda", narrow, enabled=narrow is not None, cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(net(images), labels)
        loss.backward()
        sgd.step()

    def infer() -> None:
        with torch.no_grad():
            net(images)

    step_ms = _milliseconds(step, iterations)
    net.eval()
    if narrow is not None:  # Inference holds its weights in 16 bits instead of casting them.
        net.to(narrow)
        images = images.to(narrow)
    return step_ms, _milliseconds(infer, iterations)
