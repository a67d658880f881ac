"""LMDBs as other programs leave them and share them, and a converter that is interrupted."""

import fcntl
import glob
import os
import pathlib
import random
import shutil
import signal
import struct
import subprocess
import time

import lmdb
import numpy as np
import pytest

import caffe
from checkout import TOOLS, needs_tools, run
from net_text import layer, net_of, write_file
from small_nets import run_python


def sample(label, side=64):
    return caffe.io.array_to_datum(np.zeros((1, side, side), np.uint8), label).SerializeToString()


def reader(batch_size, name="db"):
    settings = f'data_param {{ source: "{name}" backend: LMDB batch_size: {batch_size} }}'
    return net_of(layer("Data", "", "x label", settings))


def labels_of(net):
    return net.forward()["label"].tolist()


def append_in_another_process(first, count, transactions=1):
    script = f"""
import lmdb
with lmdb.open("db", map_size=1 << 30) as database:
    for _ in range({transactions}):
        with database.begin(write=True) as records:
            for i in range({first}, {first + count}):
                records.put(b"%08d" % i, open("record", "rb").read())
"""
    write_file("record", sample(first))
    run_python(script, check=True)


def store_at_random(name, seed):
    """Returns the labels, and how many pages the file is short of its last."""
    chance, labels = random.Random(seed), {}
    with lmdb.open(name, map_size=1 << 30, sync=False) as database:
        # A reader keeps freed pages from being reused, so their list grows beyond one page.
        held = database.begin()
        rounds = chance.choice([4, 12, 150])
        for turn in range(rounds + 4):
            if turn == rounds:
                held.abort()
            with database.begin(write=True) as records:
                for key in chance.sample(range(60), chance.randint(1, 8)):
                    labels[key] = turn
                    records.put(b"%08d" % key, sample(turn))
                if chance.random() < 0.7:
                    records.put(
                        b"passing", bytes(chance.choice([9000, 3_000_000 if turn > rounds else 1]))
                    )
                    records.delete(b"passing")
        pages = os.path.getsize(f"{name}/data.mdb") // database.stat()["psize"]
        return [labels[key] for key in sorted(labels)], database.info()["last_pgno"] + 1 - pages


def test_a_file_is_refused_only_if_it_lacks_pages_in_use():
    short = refused = 0
    for seed in range(24):
        labels, absent_pages = store_at_random(f"db{seed}", seed)
        short += absent_pages > 0
        assert labels_of(reader(len(labels), f"db{seed}")) == labels
        size = os.path.getsize(f"db{seed}/data.mdb")
        for kept in (size - 1, size - 8192, random.Random(seed).randrange(8192, size)):
            name = shutil.copytree(f"db{seed}", f"cut{seed}_{kept}")
            os.truncate(f"{name}/data.mdb", kept)
            try:
                assert labels_of(reader(len(labels), name)) == labels
            except caffe.Error as error:
                assert "is truncated" in str(error)
                refused += 1
            shutil.rmtree(name)
    assert short > 3
    assert refused > 24


def test_a_database_may_grow_between_two_readers():
    append_in_another_process(0, 2)
    early = reader(3)
    append_in_another_process(2, 400)
    late = reader(3)
    append_in_another_process(2, 400, transactions=4)
    assert labels_of(early) == [0, 0, 0]
    del early
    append_in_another_process(0, 402, transactions=4)
    assert labels_of(late) == [0, 0, 2]


@needs_tools
def test_a_reader_may_have_the_process_id_of_another():
    """As in two containers. LMDB marks a reader by a lock on the byte at its process id."""
    append_in_another_process(0, 2)
    with open("db/lock.mdb", "r+b") as locks:
        fcntl.lockf(locks, fcntl.LOCK_EX, 0, 1)
        assert "Processed 2 files" in run(TOOLS / "compute_image_mean", "db").stderr


def test_a_reader_without_locks_works_until_a_writer_may_have_changed_its_pages():
    append_in_another_process(0, 40)
    os.remove("db/lock.mdb")
    os.mkdir("db/lock.mdb")
    net = reader(2)
    assert labels_of(net) == [0, 0]
    os.rmdir("db/lock.mdb")
    append_in_another_process(40, 1, transactions=2)
    with pytest.raises(caffe.Error, match="written to while it was being read"):
        for _ in range(20):
            net.forward()


@needs_tools
@pytest.mark.parametrize(
    ("backend", "number"),
    [("lmdb", signal.SIGINT), ("lmdb", signal.SIGHUP), ("leveldb", signal.SIGTERM)],
)
def test_an_interrupted_converter_leaves_nothing(backend, number):
    count = 1 << 20
    write_file("labels", struct.pack(">2I", 0x801, count) + bytes(count))
    os.mkfifo("images")
    words = [TOOLS / "convert_mnist_data", "-backend", backend, "images", "labels", "db"]
    with (
        subprocess.Popen(words, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as tool,
        open("images", "wb", buffering=0) as images,
    ):
        images.write(struct.pack(">4I", 0x803, count, 28, 28) + bytes(1 << 20))
        while not glob.glob(".db*/*") and tool.poll() is None:
            time.sleep(0.01)
        tool.send_signal(number)
        assert tool.wait(60) == -number
    assert sorted(path.name for path in pathlib.Path().iterdir()) == ["images", "labels"]
