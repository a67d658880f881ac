"""Layers from shared libraries, and the fields that they add to the schema."""

import os

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from . import _caffe
from ._typing import Path
from .proto import caffe_pb2

# By the full name of the message that they extend, and their own.
_fields: dict[tuple[str, str], FieldDescriptor] = {}


def load_plugin(path: Path) -> None:
    """Load a shared library of layers written in C++, for nets built from now on."""
    _caffe.load_plugin(os.fspath(path))
    pool = caffe_pb2.DESCRIPTOR.pool
    for name, schema in _caffe.plugin_fields():
        pool.AddSerializedFile(schema)
        field = pool.FindExtensionByName(name)
        assert field.containing_type is not None
        _fields[field.containing_type.full_name, field.name] = field


def plugin_field(message: Message, name: str) -> FieldDescriptor | None:
    """The extension that a loaded plug-in reads as this field of `message`."""
    return _fields.get((message.DESCRIPTOR.full_name, name))
