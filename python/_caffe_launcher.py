"""What a wheel installs as `caffe` and the other tools.

Each tool is a shared library that runs in this process. So its Python layers see the packages of
this environment, and no interpreter has to be embedded. This module lies outside the package, so
that a tool starts without NumPy.
"""

import ctypes
import os
import signal
import sys


def run_tool() -> int:
    """Runs the tool that the program is named after, and returns its exit status."""
    name = os.path.basename(os.path.realpath(sys.argv[0]))
    tool = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "caffe", "bin", f"{name}.so"))
    os.environ["CAFFE_PYTHON"] = sys.executable
    # Python would note these and go on, whereas they end a program of its own.
    for ending in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(ending, signal.SIG_DFL)
    words = [os.fsencode(word) for word in sys.argv]
    return int(tool.main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words, None)))
