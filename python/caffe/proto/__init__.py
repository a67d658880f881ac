"""The schema. `caffe_pb2` is generated from proto/caffe.proto by the build."""
