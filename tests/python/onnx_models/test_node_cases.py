"""ONNX's own node tests, through caffe.onnx_backend. A case passes, or is refused."""

import collections
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from caffe import onnx_backend
from checkout import ROOT

PAGE = (ROOT / "docs/onnx.md").read_text()
CLAIMED = set(re.findall(r"\w+", PAGE.split("<!-- operators -->")[1]))
# The settings of claimed operators that the manual says are refused.
REFUSALS = (
    "no blob holds|runtimes disagree|gives its mask|peepholes|ceil_mode must be 0|"
    'tf_crop_and_resize|"cubic"|"mean"|"max"|window_size|different ranks|block_size'
)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def check(case):
    model = onnx_backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        results = model.run([as_array(value) for value in inputs])
        for result, expected in zip(results, map(as_array, outputs), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape), case.name
            np.testing.assert_allclose(
                result, expected, rtol=case.rtol, atol=case.atol, err_msg=case.name
            )


def test_every_case_of_the_claimed_operators_passes(cases):
    passed = collections.Counter()
    for case in cases:
        operators = {node.op_type for node in case.model.graph.node}
        try:
            check(case)
            passed.update(operators)
        except onnx_backend.Unsupported as refusal:
            is_claimed = operators <= CLAIMED and "does this operator" not in str(refusal)
            assert not is_claimed or re.search(REFUSALS, str(refusal)), case.name
    assert set(passed) == CLAIMED - {"Einsum"}  # All its cases are in doubles.


def test_some_cases_pass_on_a_device(cases, device):
    wanted = (
        "test_(attention_4d_causal|cumsum_2d_int32|gather_2d_indices|nonmaxsuppression_two_classes"
        "|reshape_negative_dim|scatternd_add|top_k_same_values|where_long_example)"
    )
    chosen = [case for case in cases if re.fullmatch(wanted, case.name)]
    assert len(chosen) == 8
    for case in chosen:
        try:
            check(case)
        except onnx_backend.Unsupported as refusal:  # It would pass for a skip.
            pytest.fail(f"{case.name}: {refusal}")
