"""Layers that normalise or broadcast."""

import numpy as np

from ..recorder import Exact, add, recipe
from .common import block, case, large, off_centre, resized, single


def batch_norm(c, options="", shape=None, rounds=1, fresh=False, **rest):
    shape = shape(c) if shape else c.shape()
    single(
        c,
        "BatchNorm",
        block("batch_norm", options.format(f=c.real(0.3, 0.9))),
        [off_centre(c, shape)],
        then=[[off_centre(c, shape)] for _ in range(rounds - 1)],
        params=[] if fresh else None,
        **rest,
    )


for phase in ("TRAIN", "TEST"):
    for name, options in dict(
        defaults={},
        in_place=dict(inplace=True),
        eps=dict(options="eps: {f}"),
        two_axes=dict(shape=lambda c: c.sizes(2, 5, 13)),
        three_axes=dict(shape=lambda c: c.shape(3)),
        five_axes=dict(shape=lambda c: c.shape(5)),
        batch1=dict(shape=lambda c: (1,) + c.shape(3)),
        one_channel=dict(shape=lambda c: resized(c.shape(), 1, 1)),
        large=dict(shape=large),
        fresh_blobs=dict(fresh=True),
        three_passes=dict(rounds=3, options="moving_average_fraction: {f}"),
        global_stats_on=dict(options="use_global_stats: true"),
        global_stats_off=dict(options="use_global_stats: false"),
    ).items():
        add("layers/BatchNorm/%s_%s" % (phase.lower(), name), batch_norm, phase=phase, **options)
add("layers/BatchNorm/train_four_passes_from_fresh", batch_norm, rounds=4, fresh=True)
add("layers/BatchNorm/train_fraction_zero", batch_norm, "moving_average_fraction: 0", rounds=2)
# The mean is 100 times the spread: E[x^2] - E[x]^2 in float loses too many digits here.
case(
    "BatchNorm",
    "train_mean_far_from_zero",
    lambda c: ("", [Exact(c.rng.normal(100, 1, (3, 3, 7, 9)))]),
)


@recipe("layers/BatchNorm/test_scale_factor_zero")
def _(c):
    shape = c.shape()
    single(
        c,
        "BatchNorm",
        block("batch_norm", "eps: 0.25"),
        [shape],
        phase="TEST",
        params=[c.uniform(shape[1:2]), c.uniform(shape[1:2], 1, 2), 0.0],
    )


for name, options in (
    ("defaults", ""),
    ("across_channels", "across_channels: true"),
    ("eps", "eps: 0.3"),
    ("mean_only", "normalize_variance: false"),
    ("mean_only_across_channels", "normalize_variance: false across_channels: true"),
):
    case("MVN", name, lambda c, o=options: (block("mvn", o), [off_centre(c, c.shape())]))
case("MVN", "two_axes", lambda c: (block("mvn", "across_channels: true"), [c.sizes(2, 5, 13)]))
case("MVN", "large", lambda c: ("", [off_centre(c, large(c))]))


def broadcast(c, kind, axis=1, axes=1, second=False, options="", shape=None, **rest):
    shape = shape(c) if shape else c.shape()
    start = axis % len(shape)
    span = shape[start:] if axes < 0 else shape[start : start + axes]
    words = ["axis: %d" % axis] * (axis != 1) + ["num_axes: %d" % axes] * (axes != 1 and not second)
    if kind == "Scale" and not second and np.prod(shape[:start]) == 1 and span:
        rest["earlier"] = 0.0  # Caffe 1.0 overwrites this diff instead of adding to it
    single(
        c,
        kind,
        block(kind.lower(), " ".join(words + [options]).strip()),
        [shape] + [span] * second,
        **rest,
    )


for kind in ("Scale", "Bias"):
    for name, (axis, axes) in dict(
        channels=(1, 1),
        axis0=(0, 1),
        axis0_two=(0, 2),
        middle=(1, 2),
        last=(3, 1),
        negative_axis=(-2, 1),
        to_end=(1, -1),
        whole=(0, -1),
        scalar=(1, 0),
    ).items():
        add("layers/%s/%s" % (kind, name), broadcast, kind, axis, axes)
        add("layers/%s/%s_from_bottom" % (kind, name), broadcast, kind, axis, axes, True)
    for name, options in dict(
        in_place=dict(inplace=True),
        in_place_from_bottom=dict(inplace=True, second=True),
        default_filler=dict(params=[]),
        filler=dict(params=[], options="filler { value: -1.5 }"),
        two_axes=dict(shape=lambda c: c.shape(2)),
        batch1=dict(shape=lambda c: (1,) + c.shape(3)),
        large=dict(shape=large),
    ).items():
        add("layers/%s/%s" % (kind, name), broadcast, kind, **options)
for name, options in dict(
    channels={},
    in_place=dict(inplace=True),
    middle=dict(axes=2),
    scalar=dict(axes=0),
    from_bottom=dict(second=True),
    excitation=dict(second=True, axis=0, axes=2),
    two_axes=dict(shape=lambda c: c.shape(2)),
    default_fillers=dict(params=[]),
    large_in_place=dict(shape=large, inplace=True),
).items():
    add("layers/Scale/with_bias_" + name, broadcast, "Scale", options="bias_term: true", **options)

for name, options, shape in (
    ("two_axes", "", lambda c: c.sizes(2, 3, 13)),
    ("four_axes", "", lambda c: c.shape()),
    ("axis0", "axis: 0", lambda c: c.shape(3)),
    ("axis2", "axis: 2", lambda c: c.shape()),
    ("last_axis", "axis: -1", lambda c: c.shape()),
    ("one_axis", "axis: 0", lambda c: (c.size(5, 70),)),
    ("many_classes", "", lambda c: (3, c.size(1001, 1100))),
    ("large", "", large),
):
    case(
        "Softmax",
        name,
        lambda c, o=options, s=shape: (block("softmax", o), [c.uniform(s(c), -3, 3)]),
    )
case(
    "Softmax",
    "huge_logits",
    lambda c: ("", [Exact(c.rng.uniform(-3, 3, (4, 7)) + [[1000], [-1000], [0], [200]])]),
)
case("Softmax", "in_place", lambda c: ("", [c.shape()]), inplace=True)
