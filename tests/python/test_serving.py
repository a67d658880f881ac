"""examples/serving, in both of its languages."""

import subprocess
import sys

import numpy as np
import pytest

import caffe
from checkout import ROOT
from small_nets import BUILD, CHILD_ENV, draw, linear, linear_spec, write

SERVICES = {
    "python": [sys.executable, ROOT / "examples/serving/service.py"],
    "c++": [BUILD / "examples/service", "-model"],
}


@pytest.fixture(params=SERVICES)
def serve(request):
    """A trained net, and a function that gives lines of text to a service of it."""
    model = write(linear_spec())
    net = caffe.Net(model, caffe.TEST)
    net.params["y"][0].data[...] = draw(4, 3)
    net.save("trained.caffemodel")
    words = [*SERVICES[request.param], model, "--weights", "trained.caffemodel", "--workers", "3"]
    return net, lambda lines: subprocess.run(
        words, input="\n".join(lines), env=CHILD_ENV, text=True, capture_output=True, timeout=120
    )


def test_each_sample_gets_its_own_answer(serve):
    net, ask = serve
    samples = draw(203, 3)
    served = ask(" ".join(map(str, sample)) for sample in samples)
    assert served.returncode == 0, served.stderr
    answers = np.loadtxt(served.stdout.splitlines())
    np.testing.assert_allclose(answers, linear(net, samples), atol=1e-4)


def test_a_sample_of_the_wrong_size_is_refused(serve):
    served = serve[1](["1 2 3", "1 2"])
    assert served.returncode == 1
    assert "cannot reshape" in served.stderr or "wrong number of values" in served.stderr
