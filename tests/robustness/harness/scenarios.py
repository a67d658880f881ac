"""Things that happen to a training run. Each takes the suite and the steps that come first."""

import random
import re
import shlex
import signal
import time
from functools import partial

from harness.box import PROMPT
from harness.project import ENDLESS, LARGE, NET, SOLVER, TRAIN, solver
from harness.steps import put, remove, tool
from harness.verdicts import require, require_refusal, require_same


def require_loads(box, names):
    """The tools accept each snapshot file, and none is an empty shell."""
    for name in names:
        require((box.path / name).stat().st_size, "corrupt", f"{name} is empty")
        if ".caffemodel" in name:
            box.succeed(f"caffe test -model {NET} -weights {name} -iterations 1", "corrupt")
        else:
            text, last = (box.path / SOLVER).read_bytes(), int(re.search(r"_iter_(\d+)", name)[1])
            box.apply(solver(max_iter=last + 1, snapshot=None, snapshot_after_train="false"))
            box.succeed(f"{TRAIN} -snapshot {name}", "corrupt")
            box.apply(put(SOLVER, text))


def has_snapshots(box, count):
    return len(box.snapshots()) >= count


def killed(suite, given, rounds=8):
    """SIGKILL while snapshotting every iteration: whatever bears a final name is whole."""
    given = [LARGE, given, ENDLESS, solver(snapshot=1)]
    suite.clean(object(), lambda: loads_all(suite.box(given, solver(max_iter=1), tool(TRAIN))))
    rng = random.Random(1)
    for turn in range(rounds):
        box = suite.box(given)
        child = box.start(TRAIN)
        box.wait_for(child, "snapshots", partial(has_snapshots, box, 3 + turn % 4), pause=0.0005)
        # First at the moment that a name appears, then at any moment.
        time.sleep(rng.random() * 0.03 * (turn >= rounds // 2))
        box.kill()
        for kind in ("caffemodel", "solverstate"):
            names = box.snapshots(kind)
            sizes = {name: (box.path / name).stat().st_size for name in names}
            for name in names:  # a cut-off file can still parse, so its length is checked too
                require(
                    sizes[name] >= 0.98 * max(sizes.values()),
                    "corrupt",
                    f"{name} has only {sizes[name]} bytes",
                )
            require_loads(box, names[-1:])
        suite.tidy()


def loads_all(box):
    require(
        box.snapshots("caffemodel") and box.snapshots("solverstate"),
        "lost",
        "no snapshot was written",
    )
    require_loads(box, box.snapshots())


def training(suite, given, flags=""):
    box = suite.box(given, ENDLESS)
    child = box.start(f"{TRAIN} {flags}")
    box.wait_for(child, "training to start", lambda: box.iteration() > 0)
    return box, child


def stop(box, child, number):
    child.send_signal(number)
    result = box.finish(child, PROMPT)
    require(
        result.code == 128 + number,
        "hang" if result.code is None else "lost",
        f"{result.summary()}; snapshots: {box.snapshots()}",
    )


def stopped(suite, given, by, flags=""):
    """A request to stop leaves a snapshot and exits with 128 plus the signal's number."""
    box, child = training(suite, given, flags)
    stop(box, child, by)
    loads_all(box)


def continues(suite, given):
    """SIGHUP leaves a snapshot and training goes on."""
    box, child = training(suite, given)
    child.send_signal(signal.SIGHUP)
    box.wait_for(child, "a snapshot", lambda: box.snapshots("solverstate"), timeout=PROMPT)
    seen = box.iteration()
    box.wait_for(child, "more iterations", lambda: box.iteration() > seen + 40)
    box.kill()
    loads_all(box)


def disk_full(suite, given, overwrite=False):
    """A snapshot cannot be written whole: say so, keep the old files, leave no partial one.

    The room is three quarters of the larger file. With Adam, that is enough for the weights.
    """
    box = suite.clean(
        object(), lambda: suite.box(LARGE, given, solver(max_iter=2, snapshot=2), tool(TRAIN))
    )
    suite.clean(object(), lambda: loads_all(box))
    before = {name: (box.path / name).read_bytes() for name in box.snapshots()}
    command = TRAIN if overwrite else f"{TRAIN} -snapshot {box.snapshots('solverstate')[0]}"
    result = box.apply(solver(max_iter=4, random_seed=6)).run(
        command, file_limit=max(map(len, before.values())) * 3 // 4
    )
    for name, data in before.items():
        require(
            (box.path / name).exists() and (box.path / name).read_bytes() == data,
            "corrupt",
            f"the earlier {name} was damaged",
        )
    require(
        box.snapshots() == list(before),
        "corrupt",
        f"partial {sorted(set(box.snapshots()) - set(before))}",
    )
    require_refusal(result, [f"run_iter_{2 if overwrite else 4}"])


def resumed(suite, given, at, until, between=(), state_in="out"):
    """Stopping at iteration `at` and resuming gives exactly the weights of an unbroken run."""
    expected = suite.clean(
        object(), lambda: suite.box(given, solver(max_iter=until), tool(TRAIN)).weights(until)
    )
    box = suite.box(given, solver(max_iter=until, snapshot=at), tool(TRAIN))
    suffix = f"run_iter_{at}.solverstate"
    box.apply([remove(name) for name in box.snapshots() if f"_iter_{at}." not in name], between)
    (box.path / "out").mkdir(exist_ok=True)
    box.succeed(f"{TRAIN} -snapshot {shlex.quote(f'{state_in}/{suffix}')}")
    require_same(box.weights(until), expected, "against an unbroken run")


def repeatable(suite, given, until=20):
    """One seed always gives the same weights, and another seed gives others."""
    first, again, other = (
        suite.box(given, solver(max_iter=until, random_seed=seed), tool(TRAIN)).weights(until)
        for seed in (5, 5, 6)
    )
    require_same(again, first, "same seed twice")
    require(other != first, "wrong", "random_seed has no effect")
