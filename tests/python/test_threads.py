"""The GIL, threads, Ctrl-C, and what importing does."""

import concurrent.futures
import subprocess
import threading

import numpy as np
import pytest

import caffe
from small_nets import (
    assert_close,
    build,
    draw,
    linear,
    linear_spec,
    regression_settings,
    run_python,
    with_python_layer,
    write,
)


def in_threads(function, items):
    with concurrent.futures.ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


@pytest.mark.usefixtures("anywhere")
def test_separate_nets_run_on_separate_threads():
    path = write(with_python_layer(linear_spec(), "Doubler"))

    def check(x):
        net = caffe.Net(path, caffe.TEST)
        for _ in range(20):
            assert_close(net.forward(x=x)["z"], 2 * linear(net, x))

    in_threads(check, [draw(2, 3) for _ in range(4)])


@pytest.mark.usefixtures("anywhere")
def test_threads_that_share_a_solver_take_turns():
    alone, shared = (caffe.get_solver(regression_settings(random_seed=1)) for _ in range(2))
    alone.net.blobs["x"].data[...] = shared.net.blobs["x"].data[...] = draw(2, 3) / 4
    alone.step(40)

    def train_and_look(steps):
        for _ in range(steps):
            shared.step(1)
            assert shared.net.params["y"][0].data.shape == (4, 3)

    in_threads(train_and_look, [10] * 4)
    assert shared.iter == 40
    assert np.array_equal(shared.net.params["y"][0].data, alone.net.params["y"][0].data)


def test_a_callback_may_hand_blobs_to_other_threads():
    solver = caffe.get_solver(regression_settings())
    params = solver.net.params["y"]
    solver.add_callback(lambda: None, lambda: in_threads(lambda p: p.diff.fill(1), params))
    solver.step(1)
    assert_close(params[1].data, np.full(4, -0.1))


def test_the_gil_is_released_while_computing(tmp_path):
    # The net is read from a pipe, which only another Python thread can fill.
    text = str(linear_spec().to_proto())
    script = f"""
import os, pathlib, threading, caffe
os.mkfifo("pipe")
threading.Timer(0.2, pathlib.Path("pipe").write_text, [{text!r}]).start()
assert caffe.Net("pipe", caffe.TEST).outputs == ["y"]
"""
    run_python(script, check=True, cwd=tmp_path)


@pytest.mark.parametrize("call", ["step(2**30)", "solve()"])
def test_ctrl_c_stops_training_and_leaves_the_solver_usable(call):
    script = f"""
import os, signal, threading, time, caffe, small_nets
signal.signal(signal.SIGINT, signal.default_int_handler)
solver = caffe.get_solver(small_nets.regression_settings(max_iter=2**30))

def interrupt():
    while solver.iter == 0:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=interrupt).start()
try:
    solver.{call}
except KeyboardInterrupt:
    reached = solver.iter
    solver.step(2)
    print(solver.iter - reached)
"""
    assert run_python(script, check=True, stdout=subprocess.PIPE).stdout == "2\n"


@pytest.mark.parametrize("steps", [1, 2**30])
def test_a_thread_that_trains_lets_another_watch(steps):
    # Twenty looks, since a lock that favours its last holder lets a few through by luck.
    script = f"""
import threading, caffe, small_nets
solver = caffe.get_solver(small_nets.regression_settings())

def train():
    while True:
        solver.step({steps})

threading.Thread(target=train, daemon=True).start()
seen = set()
while len(seen) < 20:
    seen.add(solver.iter)
"""
    run_python(script, check=True)


def test_settings_and_nets_come_in_any_order_from_any_thread(device):
    caffe.set_mode_cpu()
    net, x = build(linear_spec()), draw(2, 3)
    on_cpu = net.forward(x=x)["y"].copy()
    results = []

    def work():
        caffe.set_mode_gpu()
        caffe.set_device(device)
        results.append(net.forward(x=2 * x)["y"].copy())

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert_close(results, [2 * on_cpu])
    assert_close(net.forward(x=3 * x)["y"], 3 * on_cpu)


def test_importing_and_cpu_mode_load_no_driver_and_no_image_library():
    script = """
import pathlib, sys, caffe, small_nets

def libraries():
    lines = pathlib.Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[-1] for line in lines if ".so" in line}

small_nets.build(small_nets.linear_spec()).forward()
assert not {"PIL", "scipy", "pydot"} & set(sys.modules)
before = libraries()
# Had the drivers been loaded already, this would bring no new library.
assert caffe.enumerate_devices(silent=True) == 0 or libraries() > before
"""
    run_python(script, check=True)


@pytest.mark.usefixtures("anywhere")
def test_exit_is_clean_with_nets_and_views_alive(request):
    on_device = request.node.callspec.params["anywhere"] == "device"
    script = f"""
import caffe, small_nets
if {on_device}:
    caffe.set_mode_gpu()
net = small_nets.build(small_nets.with_python_layer(small_nets.linear_spec(), "Doubler"))
net.layers[-1].cycle = net
results = net.forward()
"""
    run_python(script, check=True)


@pytest.mark.parametrize("steps", [1, 2**30])
@pytest.mark.parametrize("with_callback", [False, True])
def test_exit_is_clean_while_a_daemon_thread_trains(steps, with_callback):
    script = f"""
import threading, time, caffe, small_nets
solver = caffe.get_solver(small_nets.regression_settings())
if {with_callback}:
    solver.add_callback(lambda: time.sleep(0.001), lambda: None)

def train():
    while True:
        solver.step({steps})

threading.Thread(target=train, daemon=True).start()
while solver.iter == 0:
    time.sleep(0.01)
"""
    run_python(script, check=True)
