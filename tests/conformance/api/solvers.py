"""The solvers."""

import gc
import os

import caffe

from .common import close, linear, random, read_message, solver_from


def test_solver_step():
    solver = solver_from()
    assert solver.iter == 0 and len(solver.test_nets) == 0 and isinstance(solver.net, caffe.Net)
    x, before = random(2, 3), solver.net.params["fc"][0].data.copy()
    solver.net.blobs["x"].data[...] = x
    y = linear(solver.net, x)
    solver.step(1)
    close(solver.net.params["fc"][0].data, before - 0.05 * y.T.dot(x))
    solver.step(7)  # max_iter does not stop step()
    assert solver.iter == 8


def test_solver_solve_and_param():
    solver = solver_from("display: 2")
    assert (solver.param.max_iter, solver.param.display) == (5, 2)
    solver.step(2)
    solver.solve()
    assert solver.iter == 5


def test_solver_classes_override_the_type_field():
    for name in ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"):
        extra = "random_seed: 1 " + ("" if name in ("AdaGrad", "RMSProp") else "momentum: 0.5 ")
        pair = [
            solver_from(extra, getattr(caffe, name + "Solver")),
            solver_from(extra + f'type: "{name}"'),
        ]
        for solver in pair:
            solver.net.blobs["x"].data[...] = [[1, -2, 0.5], [0, 1, 1]]
            solver.step(3)
        close(pair[0].net.params["fc"][0].data, pair[1].net.params["fc"][0].data)


def test_solver_test_nets_follow_training():
    solver = solver_from("test_iter: 1 test_iter: 1 test_interval: 100")
    assert len(solver.test_nets) == 2
    solver.net.blobs["x"].data[...] = random(2, 3)
    solver.step(3)
    x = random(2, 3)
    solver.test_nets[1].forward(x=x)
    close(solver.test_nets[1].blobs["y"].data, linear(solver.net, x))


def test_solver_net_outlives_the_solver():
    solver = solver_from("test_iter: 1 test_interval: 100")
    nets = [solver.net, *list(solver.test_nets)]
    del solver
    gc.collect()
    for net in nets:
        x = random(2, 3)
        close(net.forward(x=x, blobs=["y"])["y"], linear(net, x))


def test_solver_callbacks():
    solver, calls = solver_from(), []
    before = solver.net.params["fc"][1].data.copy()

    def gradients_ready():
        calls.append("ready")
        solver.net.params["fc"][1].diff[...] = 1

    solver.add_callback(lambda: calls.append("start"), gradients_ready)
    solver.step(2)
    assert calls == ["start", "ready"] * 2, calls
    close(solver.net.params["fc"][1].data, before - 0.1)


def test_solver_snapshot_contents():
    from caffe.proto import caffe_pb2

    os.mkdir("out")
    solver = solver_from('type: "Adam" momentum: 0.9 snapshot_prefix: "out/run"')
    solver.step(2)
    solver.snapshot()
    assert sorted(os.listdir("out")) == ["run_iter_2.caffemodel", "run_iter_2.solverstate"]
    state = read_message(caffe_pb2.SolverState(), "out/run_iter_2.solverstate")
    assert (state.iter, state.learned_net) == (2, "out/run_iter_2.caffemodel")
    assert [list(blob.shape.dim) for blob in state.history] == [[4, 3], [4], [4, 3], [4]]


def test_solver_solve_resumes_from_a_file():
    solver = solver_from('momentum: 0.9 snapshot_prefix: "run"')
    solver.step(2)
    solver.snapshot()
    solver.solve()
    other = solver_from("momentum: 0.9")
    other.solve("run_iter_2.solverstate")
    assert other.iter == 5
    close(other.net.params["fc"][1].data, solver.net.params["fc"][1].data)
