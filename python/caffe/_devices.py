"""Choosing devices in OpenCL Caffe's way, and timing work on them."""

import time
from collections.abc import Iterable

from . import _caffe

_listed_devices: list[int] = []


def enumerate_devices(silent: bool = False) -> int:
    """Print a line for each OpenCL device, unless `silent`, and return how many there are."""
    names = _caffe.device_names()
    if not silent:
        for number, name in enumerate(names):
            print(f"Device {number}: {name}")
    return len(names)


def set_devices(devices: Iterable[int]) -> None:
    """List the devices that `select_device` chooses among, and select the first."""
    numbers = list(devices)
    if not numbers:
        raise ValueError("set_devices needs at least one device number")
    count = enumerate_devices(silent=True)
    for number in numbers:
        if not 0 <= number < count:
            raise _caffe.Error(f"there is no device {number}: enumerate_devices() finds {count}")
    _caffe.set_device(numbers[0])
    _listed_devices[:] = numbers


def select_device(device: int, list_id: bool = False) -> None:
    """Like `set_device`. With `list_id`, `device` is a position in the list of `set_devices`."""
    if list_id and not 0 <= device < len(_listed_devices):
        raise _caffe.Error(f"set_devices listed {_listed_devices}, which has no position {device}")
    _caffe.set_device(_listed_devices[device] if list_id else device)


class Timer:
    """A stopwatch that waits for the current device's work at both ends."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        """Start from zero, unless already running."""
        if self._started is None:
            _caffe.synchronize()
            self._started = time.perf_counter()

    def stop(self) -> None:
        """Stop, if running."""
        if self._started is not None:
            _caffe.synchronize()
            self._seconds = time.perf_counter() - self._started
            self._started = None

    @property
    def ms(self) -> float:
        """Milliseconds from the last start to its stop. Stops a running timer."""
        self.stop()
        return self._seconds * 1000
