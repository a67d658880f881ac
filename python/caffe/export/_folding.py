"""Folds a factor and an offset for each channel into the node that comes before them."""

from typing import Any, NamedTuple

import numpy as np
import onnx

from .._typing import Array
from ._graph import Graph


class _Affine(NamedTuple):
    """Vectors of doubles, with a value for each channel."""

    factors: Array
    offsets: Array


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}


class _Host:
    """A node that can absorb an _Affine: its second input is weights, and its third a bias."""

    KINDS = ("Conv", "ConvTranspose", "Gemm", "BatchNormalization")

    def __init__(self, graph: Graph, node: onnx.NodeProto) -> None:
        self._graph, self.node = graph, node
        weights = graph.constants[node.input[1]]
        attributes = _attributes(node)
        self._is_transposed = node.op_type == "ConvTranspose" or attributes.get("transB") == 0
        self._groups = attributes.get("group", 1)
        self.channels = weights.shape[1] * self._groups if self._is_transposed else len(weights)
        is_norm = node.op_type == "BatchNormalization"
        self.rank = graph.ranks[node.output[0]] if is_norm else weights.ndim

    def absorb(self, affine: _Affine) -> None:
        graph, node = self._graph, self.node
        weights, *bias = (graph.constants[name] for name in node.input[1:3])
        if self._is_transposed:
            rows = weights.reshape(self._groups, len(weights) // self._groups, weights.shape[1], -1)
            scaled = rows * affine.factors.reshape(self._groups, 1, -1, 1)
        else:
            scaled = weights.reshape(len(weights), -1) * affine.factors[:, None]
        offsets = affine.offsets + (bias[0] * affine.factors if bias else 0)
        # Under new names, since another node may read the old ones.
        node.input[1:3] = [
            graph.constant(node.name, values.astype(np.float32))
            for values in (scaled.reshape(weights.shape), offsets)
        ]


def _affine_of(graph: Graph, node: onnx.NodeProto, host: _Host) -> _Affine | None:
    """What `node` does to its first input, which `host` computes, if that is an _Affine."""
    operands = [graph.constants[name].astype(np.float64) for name in node.input[1:]]
    if node.op_type == "BatchNormalization":
        scale, offset, mean, variance = operands
        factors = scale / np.sqrt(variance + _attributes(node)["epsilon"])
        return _Affine(factors, offset - mean * factors)
    (operand,) = operands
    shape = (1,) * (host.rank - operand.ndim) + operand.shape
    if len(shape) > host.rank or shape[1] != operand.size or shape[1] not in (1, host.channels):
        return None
    values = np.broadcast_to(operand.ravel(), host.channels)
    if node.op_type == "Mul":
        return _Affine(values, np.zeros(host.channels))
    return _Affine(np.ones(host.channels), values)


def fold_affine_nodes(graph: Graph) -> None:
    """Leaves a node as it is if anything else reads its input."""
    readers = graph.count_readers()
    hosts: dict[str, _Host] = {}
    kept = []
    for node in graph.nodes:
        has_constants = all(name in graph.constants for name in node.input[1:])
        if has_constants and node.op_type in ("BatchNormalization", "Mul", "Add"):
            host = hosts.get(node.input[0]) if readers[node.input[0]] == 1 else None
            if host and (affine := _affine_of(graph, node, host)):
                host.absorb(affine)
                host.node.output[0] = node.output[0]
                hosts[node.output[0]] = host
                continue
        if has_constants and node.op_type in _Host.KINDS:
            hosts[node.output[0]] = _Host(graph, node)
        kept.append(node)
    graph.nodes = kept
