"""What `layer.layer_param` gives."""

from ._read_only import ReadOnly
from .proto import caffe_pb2


class LayerSettings(ReadOnly):
    """A layer's LayerParameter, to read, with the accessors that OpenCL Caffe's has too."""

    __slots__ = ()

    def __init__(self, serialized: bytes) -> None:
        settings = caffe_pb2.LayerParameter.FromString(serialized)
        super().__init__(settings, "a layer's settings are fixed once its net is built")

    @property
    def top_size(self) -> int:
        return len(self._target.top)

    @property
    def bottom_size(self) -> int:
        return len(self._target.bottom)

    def get_top(self, index: int) -> str:
        return str(self._target.top[index])

    def get_bottom(self, index: int) -> str:
        return str(self._target.bottom[index])
