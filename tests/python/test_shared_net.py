"""One net and several callers: threads, and children forked while it runs."""

import concurrent.futures
import threading

import numpy as np
import pytest

import caffe
from net_text import layer, net_of, source
from small_nets import assert_close, build, draw, linear_spec, run_python, with_python_layer

SHAPE = (1, 3, 100, 100)
TRIPLING = "force_backward: true " + source("x", *SHAPE)
TRIPLING += layer("Power", "x", "inner", "power_param { scale: 3 }")
TRIPLING += layer("Reshape", "inner", "y", "reshape_param { shape { dim: 0 dim: -1 } }")

CALLS = {
    "forward": lambda net, x: net.forward(x=x)["y"],
    "backward": lambda net, x: net.backward(y=x.reshape(1, -1))["x"],
    "forward_all": lambda net, x: net.forward_all(x=np.concatenate([x, x]))["y"],
    "forward_backward_all": lambda net, x: net.forward_backward_all(x=x, y=x.reshape(1, -1))[1][
        "x"
    ],
}


def in_a_thread(function):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def wrong_answers(answer_to):
    """Each caller's number must come back tripled."""
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        return sum(pool.map(lambda i: not np.allclose(answer_to(i), 3 * i), range(100)))


@pytest.mark.usefixtures("anywhere")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_threads_get_their_own_results(call):
    net = net_of(TRIPLING)
    net.forward()
    assert wrong_answers(lambda i: call(net, np.full(SHAPE, i, np.float32))) == 0


def test_threads_get_their_own_predictions():
    pooled = layer("Pooling", "x", "mean", "pooling_param { pool: AVE global_pooling: true }")
    tripled = layer("Scale", "mean", "y", "scale_param { filler { value: 3 } }")
    net_of(source("x", 4, 3, 16, 16) + pooled + tripled).save("w.caffemodel")
    classifier = caffe.Classifier("net.prototxt", "w.caffemodel")
    assert wrong_answers(lambda i: classifier.predict([np.full((16, 16, 3), i, np.float32)])) == 0


@pytest.mark.usefixtures("anywhere")
def test_a_result_follows_its_own_threads_passes_and_no_others():
    net = net_of(TRIPLING)
    result = net.forward(x=np.full(SHAPE, 1))["y"]
    net.forward(x=np.full(SHAPE, 2))
    assert_close(result, 6)
    assert_close(in_a_thread(lambda: net.forward(x=np.full(SHAPE, 3))["y"]), 9)
    assert_close(result, 6)
    assert_close(net.blobs["y"].data, 9)


def test_a_view_of_a_blob_follows_every_thread():
    net = net_of(TRIPLING)
    view = net.blobs["y"].data
    in_a_thread(lambda: net.forward(x=np.full(SHAPE, 1)))
    result = net.forward(x=np.full(SHAPE, 2))["y"]
    in_a_thread(lambda: net.forward(x=np.full(SHAPE, 3)))
    assert_close(view, 9)
    assert_close(result, 6)


def test_a_call_that_fails_ends_its_turn():
    net = build(with_python_layer(linear_spec(), "Doubler", "fail"))
    with pytest.raises(KeyError):
        net.forward_all(x=draw(2, 3))
    other = threading.Thread(target=lambda: net.forward(end="y"), daemon=True)
    other.start()
    other.join(60)
    assert not other.is_alive()


FORKING = """
import os, signal, threading, time, caffe
from net_text import layer, net_of, source
import numpy as np

window = "convolution_param { num_output: 8 kernel_size: 3 pad: 1 bias_filler { value: 2 } }"
layers = [layer("Convolution", bottom, top, window) for bottom, top in zip("xabc", "abcy")]
busy = net_of(source("x", 1, 8, 16, 16) + "".join(layers))

def keep_busy():
    while True:
        busy.forward()

def fork_and_run(make_net):
    if not os.fork():
        signal.alarm(30)
        os._exit(0 if (make_net().forward()["y"] == 2).all() else 1)
    assert os.wait()[1] == 0
"""


@pytest.mark.parametrize("net", ["busy", "caffe.Net('net.prototxt', caffe.TEST)"])
def test_a_child_forked_beside_a_running_pass_computes(net):
    script = f"""
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(40):
    fork_and_run(lambda: {net})
"""
    run_python(FORKING + script, check=True)


def test_a_child_forked_while_another_thread_has_the_turn_computes():
    script = """
inside, parent = threading.Event(), os.getpid()
busy.after_forward(lambda layer: os.getpid() == parent and (inside.set(), time.sleep(1000)))
threading.Thread(target=busy.forward, daemon=True).start()
inside.wait()
fork_and_run(lambda: busy)
"""
    run_python(FORKING + script, check=True)


def test_a_callback_may_fork_while_other_threads_wait_for_the_net():
    script = """
parent = os.getpid()

def fork_once(layer):
    if layer == 0 and os.getpid() == parent and threading.current_thread().name == "MainThread":
        fork_and_run(lambda: busy)

busy.before_forward(fork_once)
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(5):
    busy.forward()
"""
    run_python(FORKING + script, check=True)
