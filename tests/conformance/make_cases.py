#!/usr/bin/env python3
"""Record the conformance cases. Run it with real Caffe 1.0, never with the code under test.

The cases themselves are defined in recipes/. Each is drawn from (seed, case name), recorded,
and then replayed with slightly disturbed inputs: a draw that sits on a kink or is otherwise
too sensitive for its tolerance is thrown away and drawn again.
"""

import argparse
import collections
import io
import json
import multiprocessing
import os
import sys
import tempfile
import zipfile
import zlib

os.environ.setdefault("GLOG_minloglevel", "2")
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import caffe
from harness.catalog import selected
from harness.compare import Mismatch
from harness.player import Player
from recipes import files, layers, nets, solvers  # noqa: F401 (they fill RECIPES)
from recipes.recorder import RECIPES, Recorder

# group: (tolerance, relative disturbance of the inputs that must cost under half of it)
LIMITS = {
    "layers": (1e-4, 2e-6),
    "nets": (3e-4, 5e-6),
    "solvers": (3e-4, 5e-6),
    "files": (1e-4, 2e-6),
}
DRAWS = 12


class DisturbedPlayer(Player):
    def __init__(self, recorder, amount):
        super().__init__(caffe, recorder.arrays, recorder.tol)
        self.exact, self.amount, self.noise = recorder.exact, amount, np.random.RandomState(0)

    def values(self, source):
        values = super().values(source)
        if "fill" in source or source.get("array") in self.exact:
            return values
        return (values * (1 + self.amount * self.noise.uniform(-1, 1, values.shape))).astype("f")


def in_scratch_directory(function, *args):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            function(*args)
        finally:
            os.chdir(os.path.dirname(folder))


def record(case_id, seed, tools):
    """Return (case, arrays, draws thrown away)."""
    tol, disturbance = LIMITS[case_id.split("/")[0]]
    for draw in range(DRAWS):
        rng = np.random.RandomState([seed, draw, zlib.crc32(case_id.encode())])
        recorder = Recorder(rng, tol, tools)
        in_scratch_directory(recorder.record, RECIPES[case_id])
        try:
            for amount in (disturbance, -disturbance):  # one of the two crosses any nearby kink
                player = DisturbedPlayer(recorder, amount)
                in_scratch_directory(player.play, recorder.case())
                if player.worst > 0.5:
                    raise Mismatch(f"used {player.worst:.2f} of the tolerance")
        except Mismatch as e:
            problem = str(e)
        else:
            return recorder.case(), recorder.arrays, draw
    raise RuntimeError(f"{case_id} is ill-conditioned in every draw: {problem}")


def record_isolated(*args):
    """record() in a child process, because Caffe aborts on anything it dislikes."""
    ours, theirs = multiprocessing.Pipe(False)
    child = multiprocessing.Process(target=lambda: theirs.send(record(*args)))
    child.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        return None
    finally:
        child.join()


def save(path, entries):
    """Like numpy.savez_compressed, but without timestamps, so equal cases give equal bytes."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for key, array in entries.items():
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(key + ".npy"), buffer.getvalue(), zipfile.ZIP_DEFLATED)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", default=[], metavar="GROUP[/FAMILY]")
    parser.add_argument(
        "--tools",
        default=os.path.dirname(sys.executable),
        metavar="DIR",
        help="where Caffe's convert_imageset etc. are (default: beside python)",
    )
    args = parser.parse_args()

    families = collections.OrderedDict()
    for case_id in RECIPES:
        families.setdefault(case_id.rsplit("/", 1)[0], []).append(case_id)
    recorded = redrawn = broken = 0
    for family, ids in families.items():
        if not selected(family, args.only):
            continue
        entries = collections.OrderedDict()
        for case_id in ids:
            result = record_isolated(case_id, args.seed, os.path.abspath(args.tools))
            if result is None:
                print("could not record " + case_id, file=sys.stderr, flush=True)
                broken += 1
                continue
            case, arrays, draws = result
            text = json.dumps(case, sort_keys=True).encode()
            entries["case." + case_id.split("/")[2]] = np.frombuffer(text, np.uint8)
            entries.update(arrays)
            recorded += 1
            redrawn += draws > 0
        save(os.path.join(args.out, family + ".npz"), entries)
    print(f"{recorded} recorded ({redrawn} of them redrawn), {broken} could not be")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
