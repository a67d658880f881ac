"""Runs that have one snapshot_prefix: one after another, and at the same time."""

import fcntl
import os
import pathlib
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import caffe
from checkout import COMMAND, ROOT, command, error_of, needs_tools
from line_runs import ENDLESS, TRAIN, contents, files_here, live, train, write_run
from net_text import write_file

pytestmark = needs_tools

PAIR = ["run_iter_10.caffemodel", "run_iter_10.solverstate"]


def solve(settings, **options):
    solver = caffe.get_solver(write_run(settings, **options))
    solver.solve()
    return solver


def latest(settings=""):
    """The state that `-snapshot latest` takes."""
    log = train(f"snapshot_after_train: false {settings}", "-snapshot", "latest")
    return log.partition("Resuming from ")[2].split()[0]


def test_a_new_run_keeps_what_each_earlier_one_wrote():
    names = [*PAIR, "m.jsonl"]
    runs = []
    for rate in (0.1, 0.01, 0.001):
        train("max_iter: 10 display: 5", "-metrics", "m.jsonl", rate=rate)
        runs.append([contents(name) for name in names])
    assert runs[0][0] != runs[1][0] != runs[2][0]
    for number in (1, 2):
        assert [contents(f"replaced_{number}/{name}") for name in names] == runs[number - 1]


@pytest.mark.parametrize("file_format", ["BINARYPROTO", "HDF5"])
def test_a_replaced_snapshot_resumes_with_its_own_weights(file_format):
    settings = f"max_iter: 10 snapshot_format: {file_format}"
    try:
        first = solve(settings)
    except caffe.Error as error:
        if "USE_HDF5" not in str(error):
            raise
        pytest.skip("built without HDF5")
    second = solve(settings, rate=0.01)
    assert second.net.params["y"][0].data != first.net.params["y"][0].data
    second.restore(next(pathlib.Path("replaced_1").glob("*.solverstate*")))
    assert second.net.params["y"][0].data == first.net.params["y"][0].data


def test_a_run_that_repeats_another_keeps_no_copy():
    solve("max_iter: 10 random_seed: 1")
    before = files_here()
    solve("max_iter: 10 random_seed: 1")
    assert files_here() == before


@pytest.mark.parametrize("is_link", [False, True])
def test_a_run_keeps_the_weights_that_it_started_from(is_link):
    solve("max_iter: 10")
    os.remove(PAIR[1])
    weights = contents(PAIR[0])
    if is_link:
        os.rename(PAIR[0], "pretrained")
        os.symlink("pretrained", PAIR[0])
    train("max_iter: 10", "-weights", PAIR[0])
    assert contents(PAIR[0]) != weights
    assert weights in files_here().values()


def test_a_resume_from_the_middle_keeps_what_came_after():
    train("max_iter: 10 display: 1 snapshot: 5", "-metrics", "m.jsonl")
    before = files_here()
    flags = ["-metrics", "m.jsonl", "-snapshot", "run_iter_5.solverstate"]
    train("max_iter: 10 display: 1", *flags, rate=0.01)
    for name in (*PAIR, "m.jsonl"):
        assert contents(f"replaced_1/{name}") == before[name] != contents(name)


def test_a_file_in_the_way_of_the_folder_is_passed_over():
    write_file("replaced_1", "notes")
    solve("max_iter: 10")
    solve("max_iter: 10", rate=0.01)
    assert sorted(os.listdir("replaced_2")) == PAIR


def test_latest_continues_the_most_recent_run():
    solve("max_iter: 40 snapshot: 15")
    solve("max_iter: 20 snapshot: 10", rate=0.01)
    assert latest() == "run_iter_20.solverstate"
    assert os.path.exists("run_iter_40.caffemodel")

    os.remove("run_iter_20.solverstate")
    assert latest() == "run_iter_10.solverstate"
    log = train("max_iter: 50 display: 10", "-snapshot", "latest", rate=0.01)
    assert "Iteration 20" in log
    assert latest() == "run_iter_50.solverstate"


def test_latest_follows_a_run_that_went_back_also_in_a_copy(monkeypatch):
    solver = solve("max_iter: 40 snapshot: 10")
    solver.restore("run_iter_10.solverstate")
    solver.step(3)
    solver.snapshot()
    names = sorted(files_here(), reverse=True)
    os.mkdir("copy")
    for name in names:
        shutil.copyfile(name, f"copy/{name}")
    monkeypatch.chdir("copy")
    assert latest() == "run_iter_13.solverstate"


def test_a_stored_list_of_superseded_states_is_honoured():
    solve("max_iter: 4 snapshot: 2")
    shutil.copy(ROOT / "tests/reliability/stored/run_superseded.txt", ".")
    assert latest() == "run_iter_2.solverstate"


@pytest.mark.parametrize("prefix", ["run", "./run", "link/run"])
def test_a_second_live_run_is_refused_and_touches_nothing(prefix):
    os.symlink(".", "link")
    write_run(ENDLESS, rate=0.001)
    with live(COMMAND, *TRAIN, "-metrics", "m.jsonl"):
        write_run("max_iter: 5", prefix=prefix)
        message = error_of(*TRAIN, "-metrics", "m.jsonl")
        assert f'snapshot_prefix "{prefix}": another run' in message
        with pytest.raises(caffe.Error, match="another run"):
            solve("max_iter: 5", prefix=prefix)
        assert not os.path.exists("replaced_1")
        solve("max_iter: 5", prefix="other")
    solve("max_iter: 5", prefix=prefix)
    assert not os.path.exists(".run.lock")


def test_a_script_has_the_prefix_between_its_steps_and_until_max_iter():
    solver = caffe.get_solver(write_run("max_iter: 2 snapshot: 100"))
    solver.step(1)
    assert sorted(os.listdir()) == ["net.prototxt", "solver.prototxt"]
    assert "another run" in error_of(*TRAIN)
    caffe.get_solver("solver.prototxt").step(1)
    assert "another run" in error_of(*TRAIN)
    solver.step(1)
    command(*TRAIN)


def test_the_lock_file_is_what_other_machines_see():
    solver = caffe.get_solver(write_run("max_iter: 2 snapshot: 100"))
    seen = []
    solver.add_callback(lambda: seen.append(os.path.exists(".run.lock")), lambda: None)
    solver.step(2)
    assert seen == [True, True]
    with open(".run.lock", "w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        assert "another run" in error_of(*TRAIN)


def test_a_run_on_another_thread_is_refused():
    first, second = (caffe.get_solver(write_run("max_iter: 1")) for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        first.add_callback(lambda: pool.submit(second.solve).result(), lambda: None)
        with pytest.raises(caffe.Error, match="another thread"):
            first.solve()


def test_a_child_that_outlives_a_killed_run_does_not_hold_the_prefix():
    write_run("max_iter: 5 snapshot: 5")
    script = """
import caffe, os, sys
solver = caffe.get_solver("solver.prototxt")
solver.step(1)
if os.fork() == 0:
    print("forked", file=sys.stderr)
    open("release").read()
os._exit(0)
"""
    os.mkfifo("release")
    with live(sys.executable, "-c", script, until="forked") as parent:
        parent.wait()
        try:
            command(*TRAIN)
        finally:
            write_file("release", "")


def test_tasks_of_one_slurm_step_do_not_train_apart():
    write_run("max_iter: 5")
    for task in "01":
        step = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": task}
        assert "srun started 2 tasks" in error_of(*TRAIN, **step)
    command(*TRAIN, **step, CAFFE_MPI="0")
    command(*TRAIN, SLURM_NTASKS="2", SLURM_PROCID="0")  # A batch script, which is one process.
    command(*TRAIN, SLURM_NTASKS="2", SLURM_STEP_NUM_TASKS="1")
