"""caffe.Net."""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _caffe
from ._batches import Batches, joined
from ._layer import Blobs, Layer
from ._parallel import NCCL
from ._typing import Floats, Path

_Side = Literal["data", "diff"]


def _in_a_blob_type(values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "f":
        return np.asarray(array, np.float32, order="C")
    if array.dtype.kind in "iu" and array.dtype != np.uint8:
        return array.astype(np.int64, order="C", casting="safe", copy=False)
    return np.asarray(array, order="C")


class Net:
    """A graph of layers, with the blobs between them.

    `blobs`, `params`, `layer_dict`, `bottom_names`, `top_names` and `blob_loss_weights` are
    ordered dictionaries by name, in the net's order. `inputs` and `outputs` list blob names.

    Threads that share a net take turns: each call runs whole, from its inputs to its results.
    """

    @overload
    def __init__(
        self,
        network_file: Path,
        phase: int,
        level: int = 0,
        stages: Iterable[str] | None = None,
        weights: Path | None = None,
    ) -> None: ...
    @overload
    def __init__(self, network_file: Path, weights: Path, phase: int, /) -> None: ...
    def __init__(
        self,
        network_file: Path,
        phase: Any,
        level: int | None = None,
        stages: Iterable[str] | None = None,
        weights: Path | None = None,
    ) -> None:
        """Build the net of a prototxt or .onnx file for TRAIN or TEST, and load any `weights`."""
        if isinstance(phase, str | os.PathLike):
            if level is None:
                raise TypeError(
                    f"the net needs a phase: write Net(file, caffe.TEST, weights={phase!r})"
                )
            weights, phase, level = phase, level, 0
        if isinstance(stages, str):
            raise TypeError(f"stages is a list of names: write stages=[{stages!r}]")
        weights = None if weights is None else os.fspath(weights)
        self._adopt(
            _caffe.Net(os.fspath(network_file), phase, level or 0, list(stages or ()), weights)
        )

    @classmethod
    def _around(cls, core: _caffe.Net) -> "Net":
        net = cls.__new__(cls)
        net._adopt(core)
        return net

    def _adopt(self, core: _caffe.Net) -> None:
        self._core = core
        self._callbacks: list[Callable[[int], object]] = []
        self._layer_names = core.layer_names()
        self._blob_names = core.blob_names()
        self._blobs = core.blobs()
        # As in Caffe, whose converters walk a net through these.
        self._blob_loss_weights = core.blob_loss_weights()
        self._inputs, self._outputs = core.input_ids(), core.output_ids()
        self._bottom_ids, self._top_ids = core.bottom_ids, core.top_ids
        self.name = core.name()
        self.layers = [self._layer_at(index) for index in range(len(self._layer_names))]
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.blobs = OrderedDict(zip(self._blob_names, self._blobs, strict=True))
        self.blob_loss_weights = OrderedDict(
            zip(self._blob_names, self._blob_loss_weights, strict=True)
        )
        self.params = OrderedDict(
            (name, layer.blobs)
            for name, layer in zip(self._layer_names, self.layers, strict=True)
            if layer.blobs
        )
        self.inputs = self._names_of(self._inputs)
        self.outputs = self._names_of(self._outputs)
        self.bottom_names = self._names_by_layer(core.bottom_ids)
        self.top_names = self._names_by_layer(core.top_ids)

    def _layer_at(self, index: int) -> Layer:
        layer = self._core.python_layer(index)
        if layer is None:
            layer = Layer()
        layer.type = self._core.layer_type(index)
        layer._serialized_settings = self._core.layer_settings(index)
        layer.blobs = Blobs(self._core.layer_params(index))
        return layer

    def _names_of(self, blob_ids: Iterable[int]) -> list[str]:
        return [self._blob_names[blob_id] for blob_id in blob_ids]

    def _names_by_layer(self, ids_of: Callable[[int], list[int]]) -> OrderedDict[str, list[str]]:
        return OrderedDict(
            (name, self._names_of(ids_of(index))) for index, name in enumerate(self._layer_names)
        )

    # Passes

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Infer from an array for each input, of any size that the layers take.

        Returns copies of the outputs: float32, int32, int64, uint8 or bool. No other blob is kept.
        """
        return self._core.run({name: _in_a_blob_type(array) for name, array in inputs.items()})

    def forward(
        self,
        blobs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: ArrayLike,
    ) -> dict[str, Floats]:
        """Run the layers from `start` to `end`, both included; by default, all.

        `inputs`, if given, are the values of every input blob. Returns views of the outputs (with
        `end`, of that layer's tops) and of `blobs`.
        """
        first = self._position(start, default=0)
        last = self._position(end, default=len(self.layers) - 1)
        results = self.outputs if end is None else self._names_of(self._core.top_ids(last))
        with self._core:
            self._feed("data", inputs, self.inputs)
            self._forward(first, last)
            return self._results("data", [*results, *(blobs or ())])

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **output_diffs: ArrayLike,
    ) -> dict[str, Floats]:
        """Propagate gradients from layer `start` down to `end`, both included; by default, all.

        `output_diffs`, if given, are the diffs of every output blob. Returns views of the diffs of
        the inputs (with `end`, of that layer's bottoms) and of `diffs`.
        """
        first = self._position(start, default=len(self.layers) - 1)
        last = self._position(end, default=0)
        results = self.inputs if end is None else self._names_of(self._core.bottom_ids(last))
        with self._core:
            self._feed("diff", output_diffs, self.outputs)
            self._backward(first, last)
            return self._results("diff", [*results, *(diffs or ())])

    def forward_all(
        self, blobs: Iterable[str] | None = None, **inputs: ArrayLike
    ) -> dict[str, Floats]:
        """Run `forward` over inputs of any length, a batch at a time, and return copies.

        The last batch has only the samples that are left. A scalar gives one value for each batch.
        """
        extra, values = list(blobs or ()), []
        with self._core, Batches(self, inputs) as batches:
            for batch in batches:
                self._feed("data", batch, self.inputs)
                values.append(batches.copies_of(self.forward(extra)))
        return joined(values)

    def forward_backward_all(
        self,
        blobs: Iterable[str] | None = None,
        diffs: Iterable[str] | None = None,
        **arrays: ArrayLike,
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Like `forward_all`, with `backward` after each batch. Returns the values and the diffs.

        `arrays` holds the inputs' values and, optionally, the outputs' diffs.
        """
        extra_blobs, extra_diffs = list(blobs or ()), list(diffs or ())
        values, gradients = [], []
        with self._core, Batches(self, arrays) as batches:
            for batch in batches:
                batches.check_gradients()
                inputs = {name: batch.pop(name) for name in self.inputs if name in batch}
                self._feed("data", inputs, self.inputs)
                values.append(batches.copies_of(self.forward(extra_blobs)))
                self._feed("diff", batch, self.outputs)
                gradients.append(batches.copies_of(self.backward(extra_diffs)))
        return joined(values), joined(gradients)

    def reshape(self) -> None:
        """Carry the inputs' shapes through the net without computing."""
        self._core.reshape()

    def clear_param_diffs(self) -> None:
        """Zero the parameters' diffs, to which `backward` adds."""
        self._core.clear_param_diffs()

    def keep_only(self, blobs: Iterable[str] = ()) -> None:
        """Keep only the inputs, the outputs and `blobs` readable, so the rest can be fused away."""
        self._core.keep_only([blobs] if isinstance(blobs, str) else list(blobs))

    def keep_all(self) -> None:
        """Keep every blob readable after a pass, as a new net does."""
        self._core.keep_all()

    def tune(self, seconds: float = 300) -> tuple[float, float]:
        """Find and store the fastest kernels for the net's convolutions on the current device.

        Searches for about `seconds` at most, prints what it found, and returns the milliseconds
        of a pass before and after. The passes overwrite blobs, but leave the parameters alone.
        """
        report, before, after = self._core.tune(seconds)
        print(report.decode(errors="replace"), end="")
        return before, after

    def _forward(self, start: int, end: int) -> float:
        return self._core.forward(start, end)

    def _backward(self, start: int, end: int) -> None:
        self._core.backward(start, end)

    def _position(self, layer_name: str | None, default: int) -> int:
        if layer_name is None:
            return default
        if layer_name not in self.layer_dict:
            raise ValueError(f"the net has no layer named {layer_name!r}")
        return self._layer_names.index(layer_name)

    def _results(self, side: _Side, names: Iterable[str]) -> dict[str, Floats]:
        return {name: self.blobs[name]._result(side == "diff") for name in names}

    def _feed(self, side: _Side, arrays: Mapping[str, ArrayLike], names: Sequence[str]) -> None:
        if not arrays:
            return
        if set(arrays) != set(names):
            raise ValueError(f"got the {side} of {sorted(arrays)}, expected {sorted(names)}")
        for name in names:
            view, array = getattr(self.blobs[name], side), np.asarray(arrays[name])
            if array.shape[:1] != view.shape[:1]:
                raise ValueError(
                    f"blob {name!r} has shape {view.shape}, and cannot take an array of shape "
                    f"{array.shape}: reshape the blob, or use forward_all"
                )
            view[...] = array

    # Weights

    def copy_from(self, weights: Path) -> None:
        """Load the parameters of same-named layers from a .caffemodel, HDF5 or .safetensors."""
        self._core.copy_from(os.fspath(weights))

    def load_hdf5(self, filename: Path) -> None:
        """Load the parameters of same-named layers from an HDF5 file."""
        self._core.load_hdf5(os.fspath(filename))

    def save(self, filename: Path) -> None:
        """Write a .caffemodel, or safetensors if the name ends in .safetensors."""
        self._core.save(os.fspath(filename))

    def save_hdf5(self, filename: Path) -> None:
        """Write the parameters as an HDF5 file."""
        self._core.save_hdf5(os.fspath(filename))

    def share_with(self, other: "Net") -> None:
        """Use the parameter data of the same-named layers of `other` from now on."""
        self._core.share_with(other._core)

    # Data and callbacks

    @overload
    def set_input_arrays(self, data: Floats, labels: Floats | None) -> None: ...
    @overload
    def set_input_arrays(self, index: int, data: Floats, labels: Floats | None, /) -> None: ...
    def set_input_arrays(self, *args: Any, **kwargs: Any) -> None:
        """Give float32 samples and labels to the MemoryData layer at `index`; by default, 0.

        The net reads the arrays in place, and keeps them alive. `labels` may be None if the layer
        has no top for them.
        """
        if len(args) + len(kwargs) == len(("data", "labels")):
            args = (0, *args)
        self._core.set_input_arrays(*args, **kwargs)

    _set_input_arrays = set_input_arrays

    def set_layer_input_arrays(self, layer: object, data: Floats, labels: Floats | None) -> None:
        """`set_input_arrays` for a MemoryData layer from this net's `layers`."""
        for index, own in enumerate(self.layers):
            if own is layer:
                return self.set_input_arrays(index, data, labels)
        raise ValueError("the layer is not one of this net's: take it from net.layers")

    def before_forward(self, callback: Callable[[int], object]) -> None:
        """Call `callback` with each layer's position before its forward pass."""
        self._core.before_forward(self._own(callback))

    def after_forward(self, callback: Callable[[int], object]) -> None:
        """Call `callback` with each layer's position after its forward pass."""
        self._core.after_forward(self._own(callback))

    def before_backward(self, callback: Callable[[int], object]) -> None:
        """Call `callback` with each layer's position before its backward pass."""
        self._core.before_backward(self._own(callback))

    def after_backward(self, callback: Callable[[int], object] | NCCL) -> None:
        """Call `callback` with each layer's position after its backward pass."""
        if not isinstance(callback, NCCL):  # That is at work already.
            self._core.after_backward(self._own(callback))

    def _own(self, callback: Callable[[int], object]) -> Callable[[int], object]:
        # Owned here, where the garbage collector can see a callback that refers to its net.
        self._callbacks.append(callback)
        return callback
