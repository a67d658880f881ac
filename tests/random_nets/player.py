"""The program of a worker: plays the cases that arrive on standard input, and answers each.

Caffe 1.0's interpreter runs it too, so it and all that it imports keep to Python 3.6.
"""

import os
import pickle
import random
import sys

from harness import actions
from harness.run import Run
from harness.worker import PICKLE_PROTOCOL


def play(case, variant, folder):
    """Returns the error that ended the script, if any, and what was seen until then."""
    run, error = Run(case, variant, folder), None
    try:
        run.start()
        actions.rekeep(run, random.Random(case["seed"]))
        for index, (action, salt) in enumerate(case["script"]):
            run.where = f"{index} {action}"
            getattr(actions, action)(run, random.Random(salt))
        run.where = "end"
        run.note_params()
    except Exception as raised:
        error = f"{run.where}: {type(raised).__name__}: {raised}"
    # As bytes, since the two interpreters have different versions of numpy.
    return error, [(key, values.shape, values.tobytes()) for key, values in run.seen.items()]


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        pickle.dump(play(*pickle.load(sys.stdin.buffer)), replies, PICKLE_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    serve()
