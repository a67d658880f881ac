"""Signals, kills, full disks and resumed runs."""

import signal

from harness.project import HDF5_DATA, IMAGE_DATA, NET, RANDOMNESS, solver
from harness.scenarios import continues, disk_full, killed, repeatable, resumed, stopped
from harness.steps import move, sub
from harness.suite import fault

# Seven batches are exactly two passes over the data, so resuming there needs no saved position.
fault("sigkill-while-snapshotting", killed)
fault("sigint", stopped, by=signal.SIGINT)
fault("sigterm", stopped, by=signal.SIGTERM)
fault("sighup", continues)
fault("disk-full", disk_full)
fault("same-seed-twice", repeatable, RANDOMNESS)
fault("resume-at-end-of-pass", resumed, at=7, until=12)
fault("resume-with-dropout-and-crop", resumed, RANDOMNESS, at=5, until=12)
fault(
    "resume-from-moved-folder",
    resumed,
    at=7,
    until=12,
    between=move("out", "kept"),
    state_in="kept",
)

# Other states and settings.
fault("disk-full-overwriting", disk_full, overwrite=True)
fault("disk-full-between-the-files", disk_full, solver(type='"Adam"'), overwrite=True)
fault("sigterm-hdf5", stopped, solver(snapshot_format="HDF5"), by=signal.SIGTERM)
fault(
    "sigint-without-final-snapshot", stopped, solver(snapshot_after_train="false"), by=signal.SIGINT
)
fault(
    "resume-shuffled-pictures",
    resumed,
    [IMAGE_DATA, sub(NET, "batch_size: 4", "batch_size: 4 shuffle: true")],
    at=5,
    until=12,
)
fault(
    "resume-shuffled-hdf5",
    resumed,
    [HDF5_DATA, sub(NET, "batch_size: 4", "batch_size: 4 shuffle: true")],
    at=5,
    until=12,
)
fault(
    "resume-with-tests-and-iter-size",
    resumed,
    RANDOMNESS,
    solver(iter_size=2, test_iter=1, test_interval=5),
    at=5,
    until=12,
)
