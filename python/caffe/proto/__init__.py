"""The schema. `caffe_pb2` is generated from proto/caffe.proto by the build."""

from . import caffe_pb2

__all__ = ["caffe_pb2"]
