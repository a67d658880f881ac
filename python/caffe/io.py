"""Arrays to and from Caffe's messages, and images made ready for a net.

An image is a float array of height x width x channels, in RGB order.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._extras import needs_extra
from ._typing import Array, Floats, Path
from .proto import caffe_pb2

_IMAGE_AXES = 3
_LEGACY_EXTENTS = ("num", "channels", "height", "width")
_LUMINANCE = np.array([0.2125, 0.7154, 0.0721], np.float32)


def blobproto_to_array(blob: caffe_pb2.BlobProto, return_diff: bool = False) -> Array:
    """The data of a BlobProto, or its diff, as float64."""
    values = (blob.diff or blob.double_diff) if return_diff else (blob.data or blob.double_data)
    if {field.name for field, _ in blob.ListFields()}.isdisjoint(_LEGACY_EXTENTS):
        return np.array(values).reshape(tuple(blob.shape.dim))
    return np.array(values).reshape([getattr(blob, extent) for extent in _LEGACY_EXTENTS])


def array_to_blobproto(arr: Array, diff: Array | None = None) -> caffe_pb2.BlobProto:
    """A BlobProto with `arr` as its data."""
    blob = caffe_pb2.BlobProto(data=arr.ravel().tolist())
    blob.shape.dim.extend(arr.shape)
    if diff is not None:
        blob.diff.extend(diff.ravel().tolist())
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[Array]) -> bytes:
    """A serialized BlobProtoVector of the arrays."""
    blobs = [array_to_blobproto(array) for array in arraylist]
    return caffe_pb2.BlobProtoVector(blobs=blobs).SerializeToString()


def blobprotovector_str_to_arraylist(serialized: bytes) -> list[Array]:
    """The arrays in a serialized BlobProtoVector."""
    vector = caffe_pb2.BlobProtoVector.FromString(serialized)
    return [blobproto_to_array(blob) for blob in vector.blobs]


def array_to_datum(arr: Array, label: int | None = None) -> caffe_pb2.Datum:
    """A Datum of a channels x height x width array: bytes if it is uint8, else floats."""
    if arr.ndim != _IMAGE_AXES:
        raise ValueError(f"a Datum holds channels x height x width, not shape {arr.shape}")
    channels, height, width = arr.shape
    datum = caffe_pb2.Datum(channels=channels, height=height, width=width, label=label)
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(arr.ravel().tolist())
    return datum


def datum_to_array(datum: caffe_pb2.Datum) -> Array:
    """The channels x height x width array of a Datum: uint8 if it holds bytes, else float64."""
    if datum.encoded:
        raise ValueError("the Datum holds an image file: decode datum.data with an image library")
    values = np.frombuffer(datum.data, np.uint8) if datum.data else datum.float_data
    return np.array(values).reshape(datum.channels, datum.height, datum.width)


def load_image(filename: Path, color: bool = True) -> Floats:
    """An image file as values in [0, 1]: three channels, or without `color` one.

    It is upright, as its EXIF orientation says, and without alpha. Floats keep their values.
    """
    with needs_extra("images", "caffe.io.load_image"):
        from PIL import Image, ImageOps

    with Image.open(filename) as file:
        try:
            ImageOps.exif_transpose(file, in_place=True)
        except OSError as error:
            raise OSError(f"{filename}: {error}") from error
        if file.mode == "F":
            image = np.asarray(file, np.float32)
        elif file.mode.startswith("I"):  # Sixteen bits of grey.
            image = np.asarray(file, np.float32) / np.float32(65535)
        else:
            mode = "L" if Image.getmodebase(file.mode) == "L" else "RGB"
            image = np.asarray(file.convert(mode), np.float32) / np.float32(255)
    if image.ndim == _IMAGE_AXES:
        return image if color else (image @ _LUMINANCE)[..., None]
    return np.repeat(image[..., None], 3 if color else 1, axis=2)


def resize_image(im: Array, new_dims: Sequence[int] | Array, interp_order: int = 1) -> Floats:
    """Resize to `new_dims`, height and width, by splines of an order from 0 to 5.

    With one or three channels, an axis that shrinks is smoothed first, and values stay within the
    image's range. With any other number, as in Caffe, neither holds and the corners line up.
    """
    with needs_extra("images", "caffe.io.resize_image"):
        from scipy import ndimage

    zoom = np.array([int(new_dims[0]) / im.shape[0], int(new_dims[1]) / im.shape[1], 1])
    if im.shape[2] not in (1, 3):
        return np.asarray(ndimage.zoom(im, zoom, order=interp_order, mode="mirror"), np.float32)
    blur = np.maximum(0, (1 / zoom - 1) / 2)
    smooth = ndimage.gaussian_filter(im.astype(np.float32), blur, mode="mirror")
    resized = ndimage.zoom(smooth, zoom, order=interp_order, mode="mirror", grid_mode=True)
    return np.asarray(resized.clip(im.min(), im.max()), np.float32)


def oversample(images: Iterable[Array], crop_dims: Sequence[int] | Array) -> Floats:
    """Ten crops of each image: its four corners and its centre, and then their mirror images."""
    height, width = (int(extent) for extent in crop_dims)
    crops: list[Array] = []
    for image in images:
        bottom, right = image.shape[0] - height, image.shape[1] - width
        if bottom < 0 or right < 0:
            raise ValueError(f"cannot crop {height}x{width} from an image of shape {image.shape}")
        origins = [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]
        five = [image[y : y + height, x : x + width] for y, x in origins]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, np.float32)


class Transformer:
    """Turns images into a net's inputs and back.

    `inputs` maps each input's name to the shape of its blob. The steps, each optional and in this
    order: resize, transpose, swap channels, times `raw_scale`, minus `mean`, times `input_scale`.
    """

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, Array] = {}
        self.input_scale: dict[str, float] = {}

    def preprocess(self, in_: str, data: Array) -> Floats:
        """One sample for the input `in_`. The image is left as it is."""
        size = self._sample_shape(in_)[1:]
        sample = np.array(data, np.float32)
        if sample.shape[:2] != size:
            sample = resize_image(sample, size)
        if in_ in self.transpose:
            sample = sample.transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            sample = sample[list(self.channel_swap[in_])]
        sample *= self.raw_scale.get(in_, 1)
        sample -= self.mean.get(in_, 0)
        sample *= self.input_scale.get(in_, 1)
        return sample

    def deprocess(self, in_: str, data: Array) -> Array:
        """Undo `preprocess`, but for the resizing, on one sample or a batch of one."""
        axes = len(self._sample_shape(in_))
        image = np.array(data, np.result_type(data, np.float32))
        if image.ndim > axes:
            image = image.squeeze(axis=0)
        image /= self.input_scale.get(in_, 1)
        image += self.mean.get(in_, 0)
        image /= self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            image = image[np.argsort(self.channel_swap[in_])]
        if in_ in self.transpose:
            image = image.transpose(np.argsort(self.transpose[in_]))
        return image[..., 0] if image.shape[-1] == 1 else image

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the axes: (2, 0, 1) puts an image's channels first."""
        self._check_length("axes", order, len(self._sample_shape(in_)))
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the channels, after the transpose: (2, 1, 0) turns RGB into BGR."""
        self._check_length("channels", order, self._sample_shape(in_)[0])
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """Multiply before the mean is subtracted: 255 for a model trained on bytes."""
        self._sample_shape(in_)
        self.raw_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """Subtract a value for each channel, or one for each element of a sample.

        The mean may be a batch of one, as a mean file holds it. A mean image of another height and
        width is resized.
        """
        shape = self._sample_shape(in_)
        values = given = np.asarray(mean)
        if values.shape == shape[:1]:
            values = values.reshape(-1, *[1] * (len(shape) - 1))
        elif values.ndim == len(shape) + 1 and len(values) == 1:
            values = values[0]
        elif values.ndim == len(shape) - 1 and shape[0] == 1:
            values = values[None]
        is_flat = values.shape == (*shape[:1], *[1] * (len(shape) - 1))
        is_image = values.ndim == len(shape) == _IMAGE_AXES and len(values) == shape[0]
        if is_flat or values.shape == shape:
            self.mean[in_] = values
        elif is_image and values.size:
            planes = [resize_image(plane[..., None], shape[1:])[..., 0] for plane in values]
            self.mean[in_] = np.array(planes)
        else:
            raise ValueError(f"the mean has shape {given.shape}, expected {shape[:1]} or {shape}")

    def set_input_scale(self, in_: str, scale: float) -> None:
        """Multiply after the mean is subtracted."""
        self._sample_shape(in_)
        self.input_scale[in_] = scale

    def _sample_shape(self, in_: str) -> tuple[int, ...]:
        if in_ not in self.inputs:
            raise ValueError(f"there is no input named {in_!r}, only {list(self.inputs)}")
        return tuple(self.inputs[in_])[1:]

    @staticmethod
    def _check_length(what: str, order: Sequence[Any], expected: int) -> None:
        if len(order) != expected:
            raise ValueError(f"the order {order} has {len(order)} {what}, expected {expected}")
