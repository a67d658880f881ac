"""Training in several processes on one machine, without an MPI launcher."""

from typing import Protocol

from . import _caffe


class _AnySolver(Protocol):
    _core: _caffe.Solver


class NCCL:
    """Makes a solver train together with those of other processes, on any devices or the CPU.

    The name and the calls are Caffe's; the gradients go through Unix sockets. Each process calls
    `set_solver_count` and `set_solver_rank` before it makes its solver.
    """

    def __init__(self, solver: _AnySolver, uid: str) -> None:
        """Wait for the other processes, and take rank 0's parameters and order of the data."""
        self._solver = solver
        solver._core.join(uid)

    @staticmethod
    def new_uid() -> str:
        """A name by which the processes of one run find each other. One process makes it."""
        import tempfile  # Slow to import, and rarely needed.

        return tempfile.mkdtemp(prefix="doppio-")

    def bcast(self) -> None:
        """Give every process the parameters of rank 0, as each call of `step` does too."""
        self._solver._core.step(0)


def has_nccl() -> bool:
    """True: `NCCL` needs no library."""
    return True
