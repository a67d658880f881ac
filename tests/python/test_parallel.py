"""Training on several devices and in several processes. All traffic stays on this machine."""

import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys

import lmdb
import numpy as np
import pytest

import caffe
from checkout import needs_tools
from small_nets import BUILD, CHILD_ENV
from training_runs import (
    TRAIN,
    classifier,
    log_of,
    saved_weights,
    with_witness,
    write_solver,
)

POCL = "/etc/OpenCL/vendors/pocl.icd"
TWO_DEVICES = {"OCL_ICD_VENDORS": POCL, "POCL_DEVICES": "pthread pthread"}

pytestmark = needs_tools
needs_pocl = pytest.mark.skipif(
    not os.path.exists(POCL) or caffe.enumerate_devices(silent=True) == 0, reason="no PoCL"
)
needs_mpi = pytest.mark.skipif(
    not ((BUILD / "lib" / "libcaffe_mpi.so").exists() and shutil.which("ompi_info")),
    reason="built without Open MPI",
)


def mpirun(ranks):
    local = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
    return f"mpirun --allow-run-as-root --oversubscribe --bind-to none {local} -n {ranks}".split()


def losses_in(log):
    return [float(loss) for loss in re.findall(r"Iteration \d+.*, loss = (\S+)", log)]


@pytest.fixture
def alone():
    """The weights and the displayed losses of one solver with batches of 12."""
    write_solver(classifier(12))
    losses = losses_in(log_of(TRAIN))
    weights = saved_weights()
    os.remove("run_iter_6.caffemodel")
    return weights, losses


def assert_replicas(ranks, expected):
    first, *others = (np.load(f"rank{rank}.npy") for rank in range(ranks))
    np.testing.assert_allclose(first, expected, atol=2e-6, equal_nan=False)
    for replica in others:
        assert replica.tobytes() == first.tobytes()


def assert_trains_as_one(command, ranks, alone, **variables):
    write_solver(with_witness(classifier(12 // ranks)))
    log = log_of(command, **variables)
    weights, losses = alone
    assert_replicas(ranks, weights)
    assert saved_weights().tobytes() == np.load("rank0.npy").tobytes()
    np.testing.assert_allclose(losses_in(log), losses, rtol=1e-4, equal_nan=False)
    assert log.count("Snapshotting solver state") == 1
    return log


@needs_pocl
def test_two_devices(alone):
    log = assert_trains_as_one([*TRAIN, "-gpu", "all"], 2, alone, **TWO_DEVICES)
    assert "Using device 0" in log
    assert "Using device 1" in log


@needs_mpi
@pytest.mark.parametrize("ranks", [2, 4])
def test_mpi_ranks(ranks, alone):
    assert_trains_as_one([*mpirun(ranks), *TRAIN], ranks, alone)


@needs_mpi
@needs_pocl
def test_mpi_ranks_on_a_device_and_on_the_cpu(alone):
    command = [*mpirun(1), *TRAIN, ":", "-n", "1", *TRAIN, "-gpu", "0,1"]
    assert_trains_as_one(command, 2, alone, **TWO_DEVICES)


@contextlib.contextmanager
def endless_job():
    """Two ranks that have taken a snapshot and go on: the launcher, and rank 1's process id."""
    write_solver(classifier(2), "max_iter: 2000000000 snapshot: 10")
    noting_id = ["sh", "-c", 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"', "sh"]
    with subprocess.Popen(
        [*mpirun(2), *noting_id, *TRAIN],
        env=CHILD_ENV,
        text=True,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as job:
        try:
            assert any("run_iter_20.caffemodel" in line for line in job.stderr)
            yield job, int(pathlib.Path("pid1").read_text())
        finally:
            job.terminate()


def assert_resumes_exactly():
    last = max(int(path.stem.split("_")[-1]) for path in pathlib.Path().glob("run*.solverstate"))
    write_solver(classifier(2), f"max_iter: {last + 3}")
    log = log_of([*mpirun(2), *TRAIN, "-snapshot", "latest"])
    assert f"Resuming from run_iter_{last}.solverstate" in log
    resumed = saved_weights(last + 3)
    log_of([*mpirun(2), *TRAIN])
    assert resumed.tobytes() == saved_weights(last + 3).tobytes()


@needs_mpi
def test_a_killed_rank_ends_the_job_and_the_last_snapshot_stands():
    with endless_job() as (job, rank):
        os.kill(rank, signal.SIGKILL)
        _, log = job.communicate(timeout=120)
    assert job.returncode != 0
    assert re.search(r"rank 1 .*signal 9", log, re.DOTALL)
    assert_resumes_exactly()


@needs_mpi
def test_a_signal_to_one_rank_stops_all():
    with endless_job() as (job, rank):
        os.kill(rank, signal.SIGTERM)
        _, log = job.communicate(timeout=120)
    assert job.returncode == 128 + signal.SIGTERM
    assert "Optimization stopped early" in log
    write_solver(classifier(4), "max_iter: 1")
    assert "taken by 2 rank(s), and this run has 1" in log_of([*TRAIN, "-snapshot", "latest"])


@needs_mpi
def test_an_error_on_one_rank_ends_the_job():
    write_solver(classifier(2))
    log = log_of([*mpirun(2), *TRAIN, "-metrics", "absent/metrics.jsonl"], status=1)
    assert "error: rank 0: absent/metrics.jsonl" in log
    assert "rank 0 has ended while others are still training" in log


@needs_mpi
def test_bad_data_on_one_rank_saves_the_last_whole_iteration_of_all():
    spec = classifier(2)
    write_solver(spec, "max_iter: 2")
    log_of([*mpirun(2), *TRAIN])
    unbroken = pathlib.Path("run_iter_2.solverstate").read_bytes()
    os.remove("run_iter_2.solverstate")
    with lmdb.open("db") as database, database.begin(write=True) as records:
        records.put(b"00000009", b"\xff")
    write_solver(spec)
    assert '"00000009"' in log_of([*mpirun(2), *TRAIN], status=1)
    assert pathlib.Path("run_iter_2.solverstate").read_bytes() == unbroken


@needs_pocl
def test_a_bad_label_on_one_device_reaches_no_replica():
    spec, words = classifier(2), [*TRAIN, "-gpu", "0,1"]
    write_solver(spec, "max_iter: 2")
    log_of(words, **TWO_DEVICES)
    unbroken = saved_weights(2)
    os.remove("run_iter_2.caffemodel")
    with lmdb.open("db") as database, database.begin(write=True) as records:
        datum = caffe.io.array_to_datum(np.zeros((1, 3, 3), np.uint8), 7)
        records.put(b"00000009", datum.SerializeToString())
    write_solver(spec, "max_iter: 6")
    assert "label 7 is not in" in log_of(words, status=1, **TWO_DEVICES)
    np.testing.assert_array_equal(saved_weights(2), unbroken)


@needs_mpi
def test_a_rank_that_mpi_leaves_alone_is_an_error():
    write_solver(classifier(2))
    assert "as rank 1, but MPI sees no others" in log_of(TRAIN, status=1, PMIX_RANK="1")


def test_a_launch_without_the_module_is_an_error():
    write_solver(classifier(2))
    os.mkdir("lib")
    for library in (BUILD / "lib").glob("libcaffe.so*"):
        os.symlink(library, f"lib/{library.name}")
    launched = {"OMPI_COMM_WORLD_SIZE": "2", "LD_PRELOAD": os.path.abspath("lib/libcaffe.so")}
    assert "libcaffe_mpi.so is missing" in log_of(TRAIN, status=1, **launched)
    assert "Optimization Done" in log_of(TRAIN, **launched, CAFFE_MPI="0")
    assert "libmpi" not in log_of(["readelf", "--dynamic", BUILD / "lib" / "libcaffe.so"])


SOLVE = """
import caffe, training_runs
def solve(solver):
    for _ in range(3):
        solver.step(2)
    training_runs.save_replica(blob for blobs in solver.net.params.values() for blob in blobs)
"""


@needs_mpi
def test_a_python_script_under_mpirun(alone):
    write_solver(classifier(6))
    script = SOLVE + "assert caffe.local_rank() == caffe.solver_rank() < caffe.solver_count()\n"
    log_of(
        [*mpirun(2), sys.executable, "-c", script + "solve(caffe.get_solver('solver.prototxt'))"]
    )
    assert_replicas(2, alone[0])


WITH_NCCL = """
import multiprocessing, os, signal, sys
def work(uid, rank):
    caffe.set_solver_count(3)
    caffe.set_solver_rank(rank)
    caffe.set_multiprocess(True)
    solver = caffe.SGDSolver("solver.prototxt")
    nccl = caffe.NCCL(solver, uid)
    nccl.bcast()
    solver.add_callback(nccl)
    solver.net.after_backward(nccl)
    if rank == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    solve(solver)
uid = caffe.NCCL.new_uid()
forking = multiprocessing.get_context("fork")
processes = [forking.Process(target=work, args=(uid, rank)) for rank in range(3)]
for process in processes:
    process.start()
for process in processes:
    process.join()
print([process.exitcode for process in processes], os.path.exists(uid))
"""


def test_processes_joined_by_the_nccl_class(alone):
    write_solver(classifier(4))
    command = [sys.executable, "-c", SOLVE + WITH_NCCL]
    assert "[0, 0, 0] False" in log_of([*command, "-1"])
    assert_replicas(3, alone[0])
    log = log_of([*command, "2"])
    assert "[1, 1, -9]" in log
    assert "rank 2 has failed or ended" in log
