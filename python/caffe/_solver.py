"""The solvers."""

import os
from collections.abc import Callable
from typing import ClassVar, cast

from . import _caffe
from ._net import Net
from ._parallel import NCCL
from ._read_only import ReadOnly
from ._typing import Path
from .proto.caffe_pb2 import SolverParameter

_SETTINGS_ARE_FIXED = (
    "a solver's settings are fixed when it is built. To go on with others: take a snapshot(), "
    "change copy.copy(solver.param), give that to caffe.get_solver, and restore() the snapshot"
)


class Solver:
    """Trains `net`, and scores it on `test_nets`. The settings' `type` picks the update rule.

    Under `mpirun`, the solvers of all ranks train one model, and must all get the same calls.
    """

    _type: ClassVar[str | None] = None

    def __init__(self, settings: Path | SolverParameter) -> None:
        """Build the solver and its nets from a prototxt file or a SolverParameter."""
        if isinstance(settings, SolverParameter):
            self._core = _caffe.Solver(settings.SerializeToString(), self._type)
        else:
            self._core = _caffe.Solver(os.fsdecode(settings), self._type)
        self._callbacks: list[Callable[[], object]] = []
        self.net, *self.test_nets = (Net._around(core) for core in self._core.nets())

    @property
    def iter(self) -> int:
        """The number of steps taken."""
        return self._core.iteration()

    @property
    def stopped_early(self) -> bool:
        """Whether `early_stopping_patience` has ended the run: no step follows until `restore`."""
        return self._core.has_given_up()

    @property
    def max_iter(self) -> int:
        """The step that `solve` ends with: `param.max_iter`, under OpenCL Caffe's name."""
        return self.param.max_iter

    @property
    def lr(self) -> float:
        """The rate of the next step. One that is set holds until None brings the schedule back."""
        return self._core.learning_rate()

    @lr.setter
    def lr(self, rate: float | None) -> None:
        self._core.set_learning_rate(rate)

    @property
    def param(self) -> SolverParameter:
        """The settings, to read. `copy.copy` of them can be changed, and makes a new solver."""
        settings = SolverParameter.FromString(self._core.settings())
        return cast(SolverParameter, ReadOnly(settings, _SETTINGS_ARE_FIXED))

    def step(self, iters: int) -> None:
        """Take `iters` steps, whatever `max_iter` says, unless the run has `stopped_early`.

        Ctrl-C stops between two of them.
        """
        self._core.step(iters)

    def solve(self, resume_file: Path | None = None) -> None:
        """Train until `max_iter` or an early stop, from the snapshot `resume_file` if given."""
        self._core.solve(None if resume_file is None else os.fspath(resume_file))

    def apply_update(self) -> None:
        """Update the parameters from their present diffs, and count one step."""
        self._core.apply_update()

    def snapshot(self) -> None:
        """Write the weights and the solver's state under `snapshot_prefix`."""
        self._core.snapshot()

    def restore(self, state_file: Path) -> None:
        """Go back to a snapshot, given its .solverstate file."""
        self._core.restore(os.fspath(state_file))

    def share_weights(self, net: Net) -> None:
        """Make `net` use the parameter data of the net in training."""
        net.share_with(self.net)

    def add_callback(
        self,
        on_start: Callable[[], object] | NCCL,
        on_gradients_ready: Callable[[], object] | None = None,
    ) -> None:
        """Call the first before each step, and the second between its gradients and its update."""
        if isinstance(on_start, NCCL):  # That is at work already.
            return
        if on_gradients_ready is None:
            raise TypeError("add_callback takes two functions, or an NCCL")
        # Owned here, where the garbage collector can see a callback that refers to its solver.
        self._callbacks += [on_start, on_gradients_ready]
        self._core.add_callback(on_start, on_gradients_ready)


class SGDSolver(Solver):
    """Gradient descent with momentum, whatever the settings' `type`."""

    _type = "SGD"


class NesterovSolver(Solver):
    """Nesterov's accelerated gradient, whatever the settings' `type`."""

    _type = "Nesterov"


class AdaGradSolver(Solver):
    """AdaGrad, whatever the settings' `type`."""

    _type = "AdaGrad"


class RMSPropSolver(Solver):
    """RMSProp, whatever the settings' `type`."""

    _type = "RMSProp"


class AdaDeltaSolver(Solver):
    """AdaDelta, whatever the settings' `type`."""

    _type = "AdaDelta"


class AdamSolver(Solver):
    """Adam, whatever the settings' `type`."""

    _type = "Adam"


class AdamWSolver(Solver):
    """Adam with decoupled weight decay, whatever the settings' `type`."""

    _type = "AdamW"


class LARSSolver(Solver):
    """Momentum with a rate for each parameter blob, whatever the settings' `type`."""

    _type = "LARS"


class LAMBSolver(Solver):
    """AdamW with a rate for each parameter blob, whatever the settings' `type`."""

    _type = "LAMB"


def get_solver(settings: Path | SolverParameter) -> Solver:
    """The solver that a prototxt file or a SolverParameter describes."""
    return Solver(settings)


def get_solver_from_file(filename: Path) -> Solver:
    """The solver that a prototxt file describes."""
    return Solver(filename)
