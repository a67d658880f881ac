"""An interpreter that plays cases, and is started again after a crash."""

import os
import pathlib
import pickle
import subprocess
import tempfile

import numpy as np

PICKLE_PROTOCOL = 3
PLAYER = pathlib.Path(__file__).resolve().parents[1] / "player.py"


class Worker:
    def __init__(self, python, is_peer=False):
        self._python = python
        self._environment = dict(os.environ, GLOG_minloglevel="2", CAFFE_TUNING_DIR="off")
        if is_peer:
            self._environment.pop("PYTHONPATH", None)  # It would lead to this project's package.
        self._process = self._log = None

    def run(self, case, variant):
        """Returns the error that ended the script, if any, and the arrays seen, by name."""
        if self._process is None:
            self._start()
        with tempfile.TemporaryDirectory(prefix="random_nets") as folder:
            try:
                pickle.dump((case, variant, folder), self._process.stdin, PICKLE_PROTOCOL)
                self._process.stdin.flush()
                error, seen = pickle.load(self._process.stdout)
            except (EOFError, BrokenPipeError):
                return self._describe_crash(), {}
        return error, {key: np.frombuffer(raw, "f").reshape(shape) for key, shape, raw in seen}

    def _start(self):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as the process.
        self._process = subprocess.Popen(
            [self._python, "-B", PLAYER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=self._environment,
        )

    def _describe_crash(self):
        status, self._process = self._process.wait(), None
        self._log.seek(0)
        return f"crash, status {status}: {self._log.read()[-400:].decode(errors='replace')}"
