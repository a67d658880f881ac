"""Builds the object behind a layer of type "Python". The extension module calls this."""

import importlib
from collections.abc import Iterable

from ._caffe import Blob, Error
from ._layer import Blobs, Layer, Phase
from .proto import caffe_pb2


def create(serialized_settings: bytes, stored_params: Iterable[Blob]) -> Layer:
    """Import the class that the LayerParameter names, and return an instance ready for `setup`."""
    settings = caffe_pb2.LayerParameter.FromString(serialized_settings)
    source = settings.python_param
    if not source.module or not source.layer:
        raise Error(f'layer "{settings.name}": python_param needs both "module" and "layer"')
    layer_class = getattr(importlib.import_module(source.module), source.layer)
    if not (isinstance(layer_class, type) and issubclass(layer_class, Layer)):
        raise TypeError(f"{source.module}.{source.layer} is not a subclass of caffe.Layer")
    layer = layer_class(settings)
    layer.type = "Python"
    layer.blobs = Blobs(stored_params)
    layer.param_str = layer.param_str_ = source.param_str
    layer.phase = Phase(settings.phase)
    return layer
