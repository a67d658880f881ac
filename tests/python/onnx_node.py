"""One ONNX operator, as ONNX Runtime computes it."""

import numpy as np
import onnxruntime
from onnx import helper


def run_node(operator, inputs, outputs=1, **attributes):
    """`inputs` are arrays, or None for those that are left out."""
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    names = [f"y{i}" for i in range(outputs)]
    given = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, given, names, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in names],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 16)])
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
