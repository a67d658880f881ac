"""Doppio's pycaffe: Caffe's Python interface, on any OpenCL device or the CPU."""

import importlib
from typing import TYPE_CHECKING

from ._caffe import (
    Blob,
    Error,
    __version__,
    init_log,
    layer_type_list,
    local_rank,
    log,
    set_device,
    set_engine,
    set_mode_cpu,
    set_mode_gpu,
    set_multiprocess,
    set_precision,
    set_random_seed,
    set_solver_count,
    set_solver_rank,
    set_threads,
    solver_count,
    solver_rank,
)
from ._devices import Timer, enumerate_devices, select_device, set_devices
from ._layer import TEST, TRAIN, Layer
from ._net import Net
from ._parallel import NCCL, has_nccl

# The rest is imported on first use: Protocol Buffers takes longer to import than a small net takes
# to load and run, and a Net does without it.
if TYPE_CHECKING:
    from . import io
    from ._model import Finding, Model, Prediction, load
    from ._plugins import load_plugin
    from ._solver import (
        AdaDeltaSolver,
        AdaGradSolver,
        AdamSolver,
        AdamWSolver,
        LAMBSolver,
        LARSSolver,
        NesterovSolver,
        RMSPropSolver,
        SGDSolver,
        Solver,
        get_solver,
        get_solver_from_file,
    )
    from .classifier import Classifier
    from .detector import Detector
    from .net_spec import NetSpec, layers, params, to_proto
    from .proto.caffe_pb2 import SolverParameter
else:
    _PUBLIC_MODULES = ("io", "proto", "net_spec", "classifier", "detector")
    _SOURCES_OF_NAMES = ("_model", "_solver", "_plugins", "net_spec", "classifier", "detector")

    def __getattr__(name: str) -> object:
        if name in _PUBLIC_MODULES:
            return importlib.import_module(f".{name}", __name__)
        for source in _SOURCES_OF_NAMES if name in __all__ else ():
            contents = vars(importlib.import_module(f".{source}", __name__))
            if name in contents:
                return globals().setdefault(name, contents[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, *_PUBLIC_MODULES})


__all__ = [
    "NCCL",
    "TEST",
    "TRAIN",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "AdamWSolver",
    "Blob",
    "Classifier",
    "Detector",
    "Error",
    "Finding",
    "LAMBSolver",
    "LARSSolver",
    "Layer",
    "Model",
    "NesterovSolver",
    "Net",
    "NetSpec",
    "Prediction",
    "RMSPropSolver",
    "SGDSolver",
    "Solver",
    "SolverParameter",
    "Timer",
    "__version__",
    "enumerate_devices",
    "get_solver",
    "get_solver_from_file",
    "has_nccl",
    "init_log",
    "io",
    "layer_type_list",
    "layers",
    "load",
    "load_plugin",
    "local_rank",
    "log",
    "params",
    "select_device",
    "set_device",
    "set_devices",
    "set_engine",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_multiprocess",
    "set_precision",
    "set_random_seed",
    "set_solver_count",
    "set_solver_rank",
    "set_threads",
    "solver_count",
    "solver_rank",
    "to_proto",
]
