"""Runs arrays of any length through a net whose inputs have a batch size."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from ._caffe import Blob
from ._layer import Layer
from ._typing import Array, Floats

_Shapes = dict[str, tuple[int, ...]]


class _Reshapeable(Protocol):
    """What Batches uses of a Net."""

    inputs: list[str]
    blobs: OrderedDict[str, Blob]
    blob_loss_weights: OrderedDict[str, float]
    layer_dict: OrderedDict[str, Layer]
    bottom_names: OrderedDict[str, list[str]]
    top_names: OrderedDict[str, list[str]]

    def reshape(self) -> None: ...


class Batches:
    """Cuts arrays into batches. On leaving its `with` block, the net has its shapes back.

    The net is reshaped for a last batch that is short. One that cannot be gets padding instead,
    which is right only for results that have a row for each sample.
    """

    def __init__(self, net: _Reshapeable, given: Mapping[str, ArrayLike]) -> None:
        self._net = net
        self._arrays = {name: np.asarray(array) for name, array in given.items()}
        lengths = {name: len(array) for name, array in self._arrays.items()}
        if len(set(lengths.values())) != 1 or 0 in lengths.values():
            raise ValueError(f"expected arrays of one length, at least 1, and got {lengths}")
        if unknown := sorted(given.keys() - net.blobs.keys()):
            raise ValueError(f"the net has no blobs named {unknown}. Its inputs are {net.inputs}")
        self._inputs = [name for name in net.inputs if name in given]
        self._length = max(lengths.values())
        self._size = net.blobs[next(iter(self._inputs or given))].shape[0]
        self._is_shrunk = False
        self._padding = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        if self._is_shrunk:
            self._resize(self._size)

    def __iter__(self) -> Iterator[dict[str, Array]]:
        for first in range(0, self._length, self._size):
            rows = min(self._size, self._length - first)
            if rows < self._size and not self._shrink_to(rows):
                self._padding = self._size - rows
            yield {
                name: _padded(array[first : first + rows], self._padding)
                for name, array in self._arrays.items()
            }

    def copies_of(self, views: Mapping[str, Floats]) -> dict[str, Floats]:
        """The results of the present batch, without its padding. A scalar becomes one row."""
        return {name: self._own_rows(name, view).copy() for name, view in views.items()}

    def check_gradients(self) -> None:
        """Raise if a loss would add the padding's gradients to the parameters'."""
        for name, weight in self._net.blob_loss_weights.items():
            if weight and self._padding:
                raise self._padding_would_count(name)

    def _own_rows(self, name: str, view: Floats) -> Floats:
        if not self._padding:
            return np.atleast_1d(view)
        if view.shape[:1] != (self._size,):
            raise self._padding_would_count(name)
        return view[: -self._padding]

    def _padding_would_count(self, name: str) -> ValueError:
        return ValueError(
            f"the net takes only batches of {self._size}, and {name!r} would count the padding of "
            f"the last. Give a multiple of {self._size} samples, or let the net's batch size vary"
        )

    def _shapes(self) -> _Shapes:
        return {name: blob.shape for name, blob in self._net.blobs.items()}

    def _resize(self, rows: int) -> None:
        self._is_shrunk = rows != self._size
        for name in self._inputs:
            blob = self._net.blobs[name]
            blob.reshape(rows, *blob.shape[1:])
        self._net.reshape()

    def _shrink_to(self, rows: int) -> bool:
        """Reshape the net for `rows` samples if it can take them, and say whether it could."""
        if {self._net.blobs[name].shape[:1] for name in self._inputs} != {(self._size,)}:
            return False
        self._net.reshape()
        before = self._shapes()
        try:
            self._resize(rows)
            follows = not self._holds_on_to_batch_size(before, self._shapes())
        except Exception:  # A Python layer refuses a shape in any way it likes.
            follows = False
        if not follows:
            self._resize(self._size)
        return follows

    def _holds_on_to_batch_size(self, before: _Shapes, after: _Shapes) -> bool:
        """Whether a layer spreads the samples over a whole batch, or has overlooked the change."""
        for name, layer in self._net.layer_dict.items():
            if all(before[bottom] == after[bottom] for bottom in self._net.bottom_names[name]):
                continue
            for top in self._net.top_names[name]:
                is_whole = before[top][:1] == after[top][:1] == (self._size,)
                if is_whole and (before[top] != after[top] or layer.type == "Python"):
                    return True
        return False


def joined(batches: list[dict[str, Floats]]) -> dict[str, Floats]:
    """The results of successive batches, end to end."""
    for name, first in batches[0].items():
        for batch in batches:
            if batch[name].shape[1:] != first.shape[1:]:
                raise ValueError(
                    f"{name!r} has shape {first.shape} for one batch and {batch[name].shape} for "
                    "another, which cannot be joined. Call forward for each batch"
                )
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _padded(array: Array, rows: int) -> Array:
    return np.pad(array, [(0, rows)] + [(0, 0)] * (array.ndim - 1)) if rows else array
