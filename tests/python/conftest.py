"""Each test runs in an empty folder, on the CPU unless it asks for `anywhere` or `device`."""

import os

import pytest

import caffe
from small_nets import CHILD_ENV, restart_draws

# The user's tuning results stay out of it, also for the processes that tests start.
os.environ["CAFFE_TUNING_DIR"] = CHILD_ENV["CAFFE_TUNING_DIR"] = "off"


@pytest.fixture(autouse=True)
def _clean_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caffe.set_mode_cpu()
    caffe.set_precision("fp32")
    caffe.set_engine("DEFAULT")
    caffe.set_random_seed(1)
    restart_draws()


@pytest.fixture
def device(_clean_start):
    """Runs the test on the OpenCL device that CAFFE_TEST_DEVICE names; by default, 0."""
    number = int(os.environ.get("CAFFE_TEST_DEVICE", "0"))
    if number >= caffe.enumerate_devices(silent=True):
        pytest.skip(f"no OpenCL device {number}")
    caffe.set_device(number)
    caffe.set_mode_gpu()
    return number


@pytest.fixture(params=["cpu", "device"])
def anywhere(request, _clean_start):
    """Runs the test on the CPU and again on a device."""
    if request.param == "device":
        request.getfixturevalue("device")
