"""The measure of error."""

import numpy as np

TINY = 1e-6  # floor of the error measure's denominator
FOLD_COLUMNS = 1021  # a prime, so that no tile size lines up with it


class Mismatch(Exception):
    """The implementation ran, but did not do what Caffe does."""


def fold(array):
    """Shrink a large array to FOLD_COLUMNS sums that every element contributes to."""
    flat = np.asarray(array, np.float64).ravel()
    flat = np.concatenate([flat, np.zeros(-flat.size % FOLD_COLUMNS)])
    return flat.reshape(-1, FOLD_COLUMNS).sum(axis=0)


def compare(what, out, ref, tol):
    """Return max|out-ref| / max(max|ref|, TINY); raise Mismatch unless it is <= tol."""
    out, ref = np.asarray(out, np.float64), np.asarray(ref, np.float64)
    if out.shape != ref.shape:
        raise Mismatch(f"{what}: shape {out.shape}, expected {ref.shape}")
    if out.size == 0:
        return 0.0
    finite = np.isfinite(out) & np.isfinite(ref)
    if not finite.all():
        raise Mismatch(f"{what}: NaN or infinity ({(~finite).sum()} of {out.size} values)")
    errors = np.abs(out - ref).ravel() / max(np.abs(ref).max(), TINY)
    worst = int(errors.argmax())
    if errors[worst] > tol:
        index = [int(i) for i in np.unravel_index(worst, out.shape or (1,))]
        raise Mismatch(
            f"{what}: error {errors[worst]:.3g} > {tol:.3g}; at {index} of {list(out.shape)} "
            f"got {out.flat[worst]:.7g}, expected {ref.flat[worst]:.7g} "
            f"({(errors > tol).sum()} of {out.size} off)"
        )
    return float(errors[worst])
