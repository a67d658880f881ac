"""Judges a case: each way of planning it against a reference."""

import collections

import numpy as np

TOLERANCE = 2e-3
DIVERGED = 1e6
PASSES = ["fusion", "concat", "gradient_sums", "memory"]
NO_PASSES = {"disable": ",".join(PASSES)}
PLAIN_PLAN = dict(NO_PASSES, engine="CAFFE")
VARIANTS = {
    "default": {},
    "keep_only()": {"keep": 0},
    "keep_only(some)": {"keep": 0.25},
    "keep_only(some), reading the rest": {"keep": 0.1, "peek": True},
    "no passes": NO_PASSES,
}

Verdict = collections.namedtuple("Verdict", "faults used_peer is_unstable")


def judge(case, doppio, peer, settings):
    """`doppio` and `peer` are Workers; `peer` may be None. `settings` are part of each variant."""
    error, reference = doppio.run(case, PLAIN_PLAN)
    if error:
        return Verdict([f"the plain plan: {error}"], False, False)
    used_peer = bool(peer) and case["suits_peer"] and _take_peer_values(case, peer, reference)
    reference_name = "Caffe 1.0" if used_peer else "the plain plan"
    if any((np.abs(values) >= DIVERGED).any() for values in reference.values()):
        return Verdict([], used_peer, True)

    def compare(variant):
        error, seen = doppio.run(case, dict(settings, **variant))
        return error, [item for item in _distances(seen, reference).items() if item[1] > TOLERANCE]

    faults, is_unstable, sensitivity = [], False, None
    for label, variant in VARIANTS.items():
        error, wrong = compare(variant)
        if wrong:
            key, distance = wrong[0]
            sensitivity = sensitivity or _sensitivity(case, doppio)
            if sensitivity.get(key, 0) > distance / 4:
                is_unstable = True
            else:
                error = f"{key} differs from {reference_name} by {distance:.3g}"
        if error:
            suspects = [] if "disable" in variant else PASSES
            cures = [name for name in suspects if not any(compare(dict(variant, disable=name)))]
            faults.append("; right without ".join([f"{label}: {error}", *cures]))
    return Verdict(faults, used_peer, is_unstable)


def _take_peer_values(case, peer, reference):
    """Puts in Caffe 1.0's values where they can be trusted. Returns whether it ran the case."""
    refusal, seen = peer.run(case, {"is_peer": True})
    if refusal:
        return False
    for key, values in seen.items():
        name, side = key.split()[-1].rsplit(".", 1)
        # Caffe's BatchNorm and Scale write to diffs that need no gradient. Its Flatten and Reshape
        # share the bottom's diff, which a layer in place then overwrites.
        has_sound_diff = case["forces_backward"] and name not in case["flattened"]
        if side == "data" or name.endswith("]") or has_sound_diff:
            reference[key] = values
    return True


def _distances(seen, reference):
    """For each array, the largest difference over the reference's size. A NaN makes it infinite."""

    def group_of(key):
        return key.split(":")[0], key.rsplit(".", 1)[1]

    largest = collections.defaultdict(float)
    for key, wanted in reference.items():
        largest[group_of(key)] = max(largest[group_of(key)], np.abs(wanted).max(initial=0))
    distances = {}
    for key, found in seen.items():
        wanted = reference.get(key)
        if wanted is None or found.shape != wanted.shape:
            distances[key] = np.inf
            continue
        # A gradient that cancels, such as that of a bias before BatchNorm, is rounding only.
        scale = max(np.abs(wanted).max(initial=0), 0.01 * largest[group_of(key)], 1e-3)
        distance = np.abs(found - wanted).max(initial=0) / scale
        distances[key] = np.inf if np.isnan(distance) else distance
    return distances


def _sensitivity(case, doppio):
    """How far rounding moves each array: a long way, for a rectifier or a maximum at its kink."""
    still, *shaken = (doppio.run(case, dict(PLAIN_PLAN, noise=seed))[1] for seed in range(11))
    moves = [_distances(values, still) for values in shaken]
    return {key: max(move.get(key, 0) for move in moves) for key in still}
