"""Layers as Python sees them, and the base of layers written in Python."""

import enum
import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, overload

from ._caffe import Blob

if TYPE_CHECKING:
    from ._layer_settings import LayerSettings

# The values of the schema's Phase.
TRAIN, TEST = 0, 1


class Phase(enum.IntEnum):
    """A Python layer's phase: equal to `caffe.TRAIN` or `caffe.TEST`, and printed by name."""

    TRAIN = TRAIN
    TEST = TEST

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec.endswith("d") else format(self.name, spec)


class Blobs(Sequence[Blob]):
    """A layer's parameters. Change their values through `data`; they cannot be replaced."""

    def __init__(self, blobs: Iterable[Blob] = ()) -> None:
        self._blobs = list(blobs)

    @overload
    def __getitem__(self, index: int) -> Blob: ...
    @overload
    def __getitem__(self, index: slice) -> list[Blob]: ...
    def __getitem__(self, index: int | slice) -> Blob | list[Blob]:
        return self._blobs[index]

    def __len__(self) -> int:
        return len(self._blobs)

    def add_blob(self, *shape: int) -> None:
        """Add a learnable parameter, filled with zeros. For a Python layer's `setup`."""
        self._blobs.append(Blob(shape))


class Layer:
    """A layer of a net.

    To write one in Python, subclass this, override the four methods, and name the class in the
    `python_param` of a layer of type "Python". The net sets `param_str` and `phase` before `setup`.
    """

    type: str
    blobs: Blobs
    param_str: str
    param_str_: str  # The same, under the name that py-faster-rcnn's layers use.
    phase: Phase
    _serialized_settings: bytes

    def __init__(self, *_settings: object) -> None:
        """A Python layer is constructed with one argument, its LayerParameter."""

    @functools.cached_property
    def layer_param(self) -> "LayerSettings":
        """The settings, to read. A Python layer may use the name for something else."""
        from ._layer_settings import LayerSettings  # It brings Protocol Buffers.

        return LayerSettings(self._serialized_settings)

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Read the settings and add the parameters. Called once."""

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Shape the tops. Called after `setup` and before every `forward`."""

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Compute the tops' data."""
        raise NotImplementedError(f"{self.__class__.__name__} has no forward method")

    def backward(
        self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]
    ) -> None:
        """Overwrite the diffs of the chosen bottoms, and add to those of the parameters."""
        raise NotImplementedError(f"{self.__class__.__name__} has no backward method")
