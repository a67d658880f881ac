"""What Doppio does on each GPU of the survey, behind its mock driver, which computes nothing."""

import os
import re
import shutil
import sys

import pytest

from checkout import COMMAND, ROOT, command, needs_tools, run
from net_text import layer, net_of, source

SURVEY = ROOT / "scripts/gpu_survey"
sys.path.append(str(SURVEY))
import compilers  # noqa: E402
import survey  # noqa: E402

pytestmark = needs_tools

NET = """
force_backward: true
layer { name: "in" type: "Input" top: "x" input_param { shape { dim: [32, 128, 28, 28] } } }
layer { name: "wide" type: "Convolution" bottom: "x" top: "y"
        convolution_param { num_output: 128 kernel_size: 3 pad: 1 bias_term: false } }
layer { name: "point" type: "Convolution" bottom: "y" top: "z"
        convolution_param { num_output: 256 kernel_size: 1 bias_term: false } }
"""
LAYERS = ["wide", "point"]
ONE_OUTPUT = "inner_product_param { num_output: 1 }"


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    if "libOpenCL" not in run("ldd", COMMAND).stdout:
        pytest.skip("this build has no OpenCL")
    return survey.build_mock(tmp_path_factory.mktemp("mock"))


@pytest.fixture
def on(mock, tmp_path):
    """Runs the command on a described device."""
    (tmp_path / "net.prototxt").write_text(NET)

    def command_on(name, *words, status=0, **variables):
        described = survey.environment_of(survey.read_devices()[name], mock, tmp_path)
        return command(*words, "-gpu", 0, status=status, **{**described, **variables})

    return command_on


def plan_on(on, name, precision, *flags, **variables):
    words = ["summary", "-model", "net.prototxt", "-plan", "-phase", "TRAIN"]
    plan = on(name, *words, "-precision", precision, *flags, **variables).stdout
    return [re.findall(rf"^.* {step}$", plan, re.M) for step in LAYERS]


@pytest.mark.parametrize(
    ("name", "precision", "wide", "point"),
    [
        ("rx580", "fp16", "winograd", "implicit_gemm"),
        ("radeon7", "fp16", "vega_dot2", "vega_dot2"),
        ("rx6600", "fp32", "winograd", "implicit_gemm"),
        ("rx6600", "fp16", "rdna_dot2", "rdna_dot2"),
        ("rx6600", "bf16", "winograd", "implicit_gemm"),
        ("rx7900", "tf32", "winograd", "implicit_gemm"),
        ("rx7900", "bf16", "rdna3_wmma", "rdna3_wmma"),
        ("rx9070", "fp16", "rdna4_wmma", "rdna4_wmma"),
        ("mi100", "fp16", "cdna1_mfma", "cdna1_mfma"),
        ("mi250", "bf16", "cdna2_mfma", "cdna2_mfma"),
        ("mi300", "fp32", "winograd", "cdna3_mfma"),
        ("mi300", "bf16", "cdna3_mfma", "cdna3_mfma"),
        ("rx7900-rusticl", "bf16", "winograd", "implicit_gemm"),
        ("irisxe", "bf16", "winograd", "spatial"),
        ("a770", "fp32", "winograd", "spatial"),
        ("a770", "bf16", "xe_dpas", "xe_dpas"),
        ("b580", "fp16", "xe2_dpas", "xe2_dpas"),
        ("g610", "fp32", "winograd", "unstaged"),
        ("g610", "fp16", "winograd", "unstaged"),
        ("adreno", "fp32", "winograd", "implicit_gemm"),
        ("m1", "fp32", "winograd", "implicit_gemm"),
        ("gtx1080", "fp16", "winograd", "implicit_gemm"),
        ("gtx1660", "bf16", "winograd", "implicit_gemm"),
        ("rtx2080", "fp16", "turing_mma", "turing_mma"),
        ("rtx2080", "bf16", "winograd", "implicit_gemm"),
        ("rtx3060", "fp32", "winograd", "implicit_gemm"),
        ("rtx3060", "tf32", "winograd", "tensor_core mma"),
        ("rtx4090", "bf16", "tensor_core mma", "tensor_core mma"),
        ("rtx5090", "fp32", "winograd", "implicit_gemm"),
        ("h100", "fp32", "winograd", "tensor_core mma"),
        ("b200", "tf32", "tensor_core mma", "tensor_core mma"),
    ],
)
def test_each_device_chooses_its_path_in_every_direction(on, name, precision, wide, point):
    for steps, expected in zip(plan_on(on, name, precision), [wide, point], strict=True):
        assert len(steps) == 3
        assert all(expected in step for step in steps), steps


@pytest.mark.parametrize(
    ("name", "path", "directions"),
    [
        ("vega8", "amd_packed", 2),
        ("rx7900-rusticl", "amd_packed", 2),
        ("gtx1660", "nvidia_packed", 2),
        ("irisxe", "xe_packed", 2),
        ("adreno", "adreno_packed", 2),
        ("g610", "packed_gemm", 1),
    ],
)
def test_packed_halves_take_the_forward_pass_and_no_weight_gradient(on, name, path, directions):
    wide, point = plan_on(on, name, "fp16")
    assert all("winograd" in step for step in wide)
    packed = [step for step in point if path in step]
    assert len(packed) == directions
    assert packed[0].startswith("forward")
    assert not any("weight gradient" in step for step in packed)
    assert path not in str(plan_on(on, name, "fp16", CAFFE_VENDOR_FEATURES="0"))


@pytest.mark.parametrize("name", ["rx7900", "a770", "rtx2080"])
def test_vendor_features_can_be_switched_off(on, name):
    assert "matrix_unit" in str(plan_on(on, name, "fp16"))
    assert "matrix_unit" not in str(plan_on(on, name, "fp16", CAFFE_VENDOR_FEATURES="0"))


def test_intel_spatial_takes_the_units_of_intel_alone(on):
    assert "xe_dpas" in str(plan_on(on, "a770", "bf16", "-engine", "INTEL_SPATIAL"))
    assert "matrix_unit" not in str(plan_on(on, "rx7900", "bf16", "-engine", "INTEL_SPATIAL"))


@pytest.mark.parametrize(("name", "path"), [("rx7900", "matrix_unit"), ("g610", "packed_gemm")])
def test_a_unit_that_computes_nothing_is_dropped_with_one_warning(on, name, path):
    words = ["time", "-model", "net.prototxt", "-iterations", 1, "-precision", "fp16"]
    result = on(name, *words, CAFFE_SKIP_PROOFS="0")
    assert result.stderr.count("has failed its proof") == 1
    assert "implicit_gemm" in result.stdout
    assert path not in result.stdout


@pytest.mark.parametrize(
    ("name", "iterations", "lines"), [("rx6600", 1200, 1), ("rx6600", 50, 0), ("h100", 1200, 0)]
)
def test_a_long_run_on_an_unmeasured_family_suggests_tuning(on, name, iterations, lines):
    # Not `caffe time`, which warms up by the clock, for any number of passes.
    net_of(source("x", 1, 2) + layer("InnerProduct", "x", "y", ONE_OUTPUT)).save("net.caffemodel")
    words = ["test", "-model", "net.prototxt", "-weights", "net.caffemodel"]
    words += ["-iterations", iterations]
    assert on(name, *words, CAFFE_TUNING_DIR="results").stderr.count("`caffe tune") == lines


def test_a_report_goes_on_past_failures_and_says_so(on, tmp_path):
    words = ["report", "-precision", "fp16", "-only", "LIBDNN", "-batch", 2]
    assert "holds failures" in on("rx7900", *words, status=1).stderr
    report = (tmp_path / "doppio-report.txt").read_text()
    headings = ["Device", "Verification", "Rates reached", "Training at batch 2"]
    assert re.findall(r"^== (.*)", report, re.M) == headings
    assert re.search(r"Matrix unit +rdna3_wmma", report)
    assert re.search(r"matrix product +fp16 +FAILED", report)
    nets = re.findall(r"^(\w+) +fp16 .* ms a step", report, re.M)
    assert nets == ["resnet18", "resnet50", "mobilenet_v2"]


@pytest.mark.skipif(
    not shutil.which("clang-15") or not os.path.isdir(compilers.DEBIAN_AMD_LIBRARIES),
    reason="it takes Debian 12's clang-15 and rocm-device-libs",
)
def test_the_survey_finds_amds_units_and_no_spills(mock):
    cases = ["rx580:fp32", "vega8:fp16", "rx6600:fp16", "mi250:bf16"]
    flags = ["--debian", "--kernels", 1, "--only", "gemm|matrix_unit", "--caffe", COMMAND]
    printed = run(sys.executable, SURVEY / "survey.py", *flags, *cases).stdout
    assert "4 of 4 without spills; matrix units on 1 of 1 that have them" in printed
