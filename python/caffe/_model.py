"""caffe.load: trained weights that describe their own use."""

import io
import os
import struct
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _caffe
from ._net import Net
from ._typing import Floats, Path
from .proto import caffe_pb2

if TYPE_CHECKING:
    from PIL.Image import Image

Picture: TypeAlias = "Path | Image | NDArray[np.uint8]"


class Finding(NamedTuple):
    """A class; with a `box` of left, top, right and bottom in the picture's pixels, an object."""

    name: str
    score: float
    label: int
    box: tuple[float, ...] | None


class Prediction(NamedTuple):
    """What a net makes of one picture.

    `findings` has the best first. A net that scores each pixel also gives a `mask` of the
    picture's size: labels, and -1 where the net did not look. Its scores are shares of the pixels.
    """

    findings: list[Finding]
    mask: NDArray[np.int32] | None


def _png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _array_as_file(pixels: NDArray[np.uint8]) -> bytes:
    """An uncompressed PNG in grey or RGB, made without Pillow."""
    colors = np.atleast_3d(pixels)[..., :3]
    height, width, channels = colors.shape
    header = struct.pack(">2I5B", width, height, 8, 0 if channels == 1 else 2, 0, 0, 0)
    # Each row starts with the number of its filter.
    rows = np.pad(colors.reshape(height, width * channels), ((0, 0), (1, 0)))
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(rows.tobytes(), 0), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(_png_chunk(*chunk) for chunk in chunks.items())


def _image_as_file(image: "Image") -> bytes:
    from PIL import ImageOps

    upright, file = ImageOps.exif_transpose(image), io.BytesIO()
    has_png_mode = upright.mode in ("L", "RGB", "I;16")
    (upright if has_png_mode else upright.convert("RGB")).save(file, "PNG", compress_level=0)
    return file.getvalue()


def _as_file(picture: Picture, number: int) -> tuple[bytes, bytes | None]:
    """Pixels become a PNG in memory, so that they take the way that a file takes."""
    if isinstance(picture, str | os.PathLike):
        return os.fsencode(picture), None
    name = f"picture {number}"
    if isinstance(picture, np.ndarray):
        has_picture_shape = picture.ndim >= 2 and picture.shape[2:] in ((), (1,), (3,), (4,))
        if picture.dtype == np.uint8 and has_picture_shape:
            return name.encode(), _array_as_file(picture)
    elif hasattr(picture, "getexif"):  # A PIL image, told without importing PIL.
        return name.encode(), _image_as_file(picture)
    raise TypeError(
        f"{name} is not a path, a PIL image, or a uint8 array of height x width, "
        "or of height x width x 3 in RGB"
    )


class Model:
    """A trained `net` with the names of its `classes` and its `preprocessing`, from `caffe.load`.

    What the weights do not say is an empty list, or None.
    """

    def __init__(self, net: Net) -> None:
        description = caffe_pb2.ModelDescription.FromString(_caffe.description_of(net._core))
        self.net = net
        self.classes = list(description.class_name)
        has_preprocessing = description.HasField("preprocessing")
        self.preprocessing = description.preprocessing if has_preprocessing else None

    def prepare(self, picture: Picture) -> Floats:
        """The net's input for a picture, as in validation: channels x height x width."""
        return _caffe.prepare(self.net._core, _as_file(picture, 0))

    def predict(
        self, pictures: Iterable[Picture], *, top: int = 5, threshold: float = 0.5, batch: int = 16
    ) -> list[Prediction]:
        """The `top` classes, or the detections that reach `threshold`, for each picture."""
        # The rows of one picture would pass for grey pictures.
        is_one_array = isinstance(pictures, np.ndarray) and pictures.ndim < 4
        if is_one_array or isinstance(pictures, str | os.PathLike):
            raise TypeError("predict takes a list of pictures: write predict([picture])")
        if top < 0:
            raise ValueError(f"top is {top}, but must be at least 0")
        files = [_as_file(picture, number) for number, picture in enumerate(pictures)]
        return [
            Prediction([self._finding(*found) for found in findings], mask)
            for findings, mask in _caffe.predict(self.net._core, files, top, threshold, batch)
        ]

    def _finding(self, label: int, score: float, box: list[float] | None) -> Finding:
        name = self.classes[label] if 0 <= label < len(self.classes) else str(label)
        return Finding(name, score, label, None if box is None else tuple(box))


def load(weights: Path, model: Path | None = None) -> Model:
    """The model in a .caffemodel, HDF5, .safetensors or .onnx file, in phase TEST.

    `model` is a deploy prototxt, for weights that do not hold their net. Only the net's inputs and
    outputs are readable, until `net.keep_all()`.
    """
    core = _caffe.load_net(b"" if model is None else os.fsencode(model), [os.fsencode(weights)])
    return Model(Net._around(core))
