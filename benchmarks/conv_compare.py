"""Prints each convolution's time beside cuDNN's (through PyTorch) and the roofline.

usage: conv_compare.py RESULTS.json, from `conv_benchmark -json RESULTS.json` on the same card.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

DTYPES = {
    "fp32": torch.float32,
    "tf32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
}
CALLS_IN_A_GRAPH = 4


@dataclass(frozen=True)
class Problem:
    """A problem as conv_benchmark prints it; the lists have an entry for each spatial axis."""

    batch: int
    channels: int
    filters: int
    groups: int
    size: list[int]
    kernel: list[int]
    stride: list[int]
    pad: list[int]
    dilation: list[int]

    @classmethod
    def parse(cls, text: str) -> "Problem":
        batch, channels, filters, groups, *rest = map(int, re.findall(r"\d+", text))
        size, kernel, stride, pad, dilation = (rest[i::5] for i in range(5))
        return cls(batch, channels, filters, groups, size, kernel, stride, pad, dilation)


def torch_call(
    problem: Problem, direction: str, dtype: torch.dtype, layout: torch.memory_format
) -> Callable[[], object]:
    """One direction of the problem, on random operands."""

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=dtype).contiguous(memory_format=layout)

    x = random(problem.batch, problem.channels, *problem.size)
    w = random(problem.filters, problem.channels // problem.groups, *problem.kernel)
    if not problem.size:
        rows = random(problem.batch, problem.filters)
        a, b = {"forward": (x, w.T), "data": (rows, w), "weights": (rows.T, x)}[direction]
        return lambda: a @ b
    no_padding = [0] * len(problem.size)
    geometry = (problem.stride, problem.pad, problem.dilation, False, no_padding, problem.groups)
    if direction == "forward":
        return lambda: torch.convolution(x, w, None, *geometry)
    dy = random(*torch.convolution(x, w, None, *geometry).shape)
    wanted = [direction == "data", direction == "weights", False]
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)


def microseconds(call: Callable[[], object]) -> float:
    """The least time of a call over a few replays of a CUDA graph."""
    call()  # cuDNN chooses its algorithm here.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_IN_A_GRAPH):
            call()
    times: list[float] = []
    for _ in range(3):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return min(times) * 1000 / CALLS_IN_A_GRAPH


def peer_microseconds(problem: Problem, direction: str, precision: str) -> float:
    """In the layout that suits cuDNN: channels-last for its tensor cores, else row-major."""
    channels_last = precision != "fp32" and len(problem.size) == 2
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return microseconds(torch_call(problem, direction, DTYPES[precision], layout))


def print_row(title: str, ours: float, peer: float, floor: float, algorithm: str = "") -> None:
    print(f"{title:<62}{ours:10.1f}{peer:10.1f}{floor:10.1f}{peer / ours:7.2f}  {algorithm}")


def main(path: Path) -> None:
    results = json.loads(path.read_text())
    precision = results["precision"]
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
    print(f"{results['device']} beside {torch.cuda.get_device_name()}, {precision}, microseconds")
    print(f"{'problem':<58}{'uses':>4}{'Doppio':>10}{'cuDNN':>10}{'floor':>10}{'ratio':>7}")
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for work in results["work"]:
        chosen, direction, uses = work["candidates"][0], work["direction"], work["uses"]
        peer = peer_microseconds(Problem.parse(work["problem"]), direction, precision)
        times = (chosen["us"], peer, work["floor_us"])
        print_row(f"{work['problem']:<50}{direction:<8}{uses:4}", *times, chosen["algorithm"])
        for i, time in enumerate(times):
            totals[direction][i] += uses * time
    for direction, (ours, peer, floor) in totals.items():
        print_row(f"total {direction}", ours, peer, floor)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
