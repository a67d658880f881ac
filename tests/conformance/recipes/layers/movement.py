"""Layers that move, reduce or rank values."""

import numpy as np

from ..recorder import add, repeated
from .common import block, case, large, off_centre, resized, single, ties, with_zeros


def concat(c, options, axis, count, shape):
    return block("concat", options), [
        resized(shape, axis, c.int(1, 5) + shape[axis] // 2) for _ in range(count)
    ]


def slice_(c, options, axis, parts, shape, even=False):
    sizes = (
        [c.int(1, 3)] * parts if even else [c.int(1, 4) + shape[axis] // 4 for _ in range(parts)]
    )
    points = "" if even else repeated("slice_point", np.cumsum(sizes)[:-1])
    single(
        c,
        "Slice",
        block("slice", (options + " " + points).strip()),
        [resized(shape, axis, sum(sizes))],
        tops=parts,
    )


for name, options, axis, count, axes in (
    ("channels", "", 1, 3, 4),
    ("axis0", "axis: 0", 0, 2, 4),
    ("axis2", "axis: 2", 2, 2, 4),
    ("last_axis", "axis: -1", 3, 3, 4),
    ("legacy_dim", "%s_dim: 0", 0, 2, 3),
    ("just_one", "", 1, 1, 4),
    ("two_axes", "", 1, 6, 2),
    ("one_axis", "axis: 0", 0, 3, 1),
    ("five_axes", "axis: 3", 3, 2, 5),
):
    case(
        "Concat",
        name,
        lambda c, o=options, a=axis, n=count, r=axes: concat(
            c, o.replace("%s", "concat"), a, n, c.shape(r)
        ),
    )
    add(
        "layers/Slice/" + name,
        lambda c, o=options, a=axis, n=count, r=axes: slice_(
            c, o.replace("%s", "slice"), a, n, c.shape(r)
        ),
    )
case("Concat", "large", lambda c: concat(c, "", 1, 3, large(c)))
add("layers/Slice/large", lambda c: slice_(c, "", 1, 3, large(c)))
add("layers/Slice/even_channels", lambda c: slice_(c, "", 1, 3, c.shape(), True))
add("layers/Slice/even_axis0", lambda c: slice_(c, "axis: 0", 0, 2, c.shape(), True))


def crop(c, axis, offsets, axes=4):
    small = c.sizes(axes, 2, 7) if axes < 4 else tuple(c.int(2, 3) for _ in range(axes))
    first = (2 if axis is None else axis) % axes
    values = [
        c.int(1, 2) + i % 2 for i in range({"none": 0, "one": 1, "each": axes - first}[offsets])
    ]
    big = tuple(
        d + (max(values + [0]) + c.int(0, 1) + (not values) if i >= first else 1)
        for i, d in enumerate(small)
    )
    words = ([] if axis is None else ["axis: %d" % axis]) + [repeated("offset", values)]
    return block("crop", " ".join(words).strip()), [big, small]


for name, arguments in dict(
    defaults=(None, "none"),
    one_offset=(None, "one"),
    offsets=(2, "each"),
    axis0=(0, "each", 3),
    axis1=(1, "one"),
    last_axis=(-1, "one"),
    two_axes=(0, "each", 2),
    five_axes=(2, "each", 5),
).items():
    case("Crop", name, lambda c, a=arguments: crop(c, *a), grads=[0])

for name, options in dict(
    infer="shape { dim: 0 dim: -1 }",
    all_to_one="shape { dim: -1 }",
    copy="shape { dim: 0 dim: 0 dim: -1 dim: 1 }",
    explicit="shape { dim: %(w)d dim: %(n)d dim: -1 }",
    from_axis="shape { dim: -1 } axis: 2",
    span="shape { dim: -1 } axis: 1 num_axes: 2",
    copy_with_axis="shape { dim: 0 dim: -1 } axis: 1",
    insert_front="shape { dim: 1 } num_axes: 0",
    insert_middle="shape { dim: 1 dim: 1 } axis: 2 num_axes: 0",
    negative_axis_appends="shape { dim: 1 } axis: -1",
    negative_axis="shape { dim: -1 } axis: -3",
).items():
    case(
        "Reshape",
        name,
        lambda c, o=options: (lambda s: (block("reshape", o % dict(n=s[0], w=s[3])), [s]))(
            c.shape()
        ),
    )
case("Reshape", "to_no_axes", lambda c: (block("reshape", "shape { }"), [(1, 1)]))
for name, options in dict(
    defaults="",
    axis0="axis: 0",
    axis2="axis: 2",
    span="axis: 1 end_axis: 2",
    negative="axis: -4 end_axis: -2",
    nothing="axis: 2 end_axis: 2",
).items():
    case("Flatten", name, lambda c, o=options: (block("flatten", o), [c.shape()]))
for name, options in dict(
    channels="tiles: 3",
    axis0="axis: 0 tiles: 2",
    axis2="axis: 2 tiles: 2",
    last_axis="axis: -1 tiles: 5",
    once="tiles: 1",
).items():
    case(
        "Tile",
        name,
        lambda c, o=options: (block("tile", o), [c.shape(3 if "tiles: 5" in o else 4)]),
    )
for tops in (1, 2, 3, 5):
    case("Split", "into%d" % tops, lambda c: ("", [c.shape(3)]), tops=tops)
case("Silence", "zeroes_diffs", lambda c: ("", [c.shape(), c.shape(2)]), tops=0)

for operation in ("SUM", "ASUM", "SUMSQ", "MEAN"):
    for name, options in (
        ("all", ""),
        ("axis1_coeff", "axis: 1 coeff: %s"),
        ("axis2", "axis: 2"),
        ("last_axis_coeff", "axis: -1 coeff: %s"),
    ):
        case(
            "Reduction",
            "%s_%s" % (operation.lower(), name),
            lambda c, o="operation: %s %s" % (operation, options): (
                block("reduction", o.replace("%s", str(c.real(-3, -0.5)))),
                [c.off_zero(c.shape()) + np.float32(0.04)],
            ),
        )
    case(
        "Reduction",
        operation.lower() + "_large",
        lambda c, o=operation: (
            block("reduction", "operation: %s axis: 1" % o),
            [off_centre(c, large(c))],
        ),
    )
case("Reduction", "defaults", lambda c: ("", [off_centre(c, c.shape())]))
case(
    "Reduction",
    "asum_exact_zeros",
    lambda c: (block("reduction", "operation: ASUM"), [with_zeros(c, c.shape())]),
)

for name, options, axes in (
    ("defaults", "", 4),
    ("two_axes", "", 2),
    ("five_axes", "", 5),
    ("top_k", "top_k: 3", 4),
    ("max_val", "out_max_val: true", 4),
    ("max_val_top_k", "out_max_val: true top_k: 2", 2),
    ("axis0", "axis: 0", 3),
    ("axis1", "axis: 1", 4),
    ("last_axis_top_k", "axis: -1 top_k: 2", 4),
    ("axis_max_val", "axis: 1 out_max_val: true", 4),
    ("axis_max_val_top_k", "axis: 2 out_max_val: true top_k: 2", 4),
):
    case(
        "ArgMax",
        name,
        lambda c, o=options, r=axes: (block("argmax", o), [c.distinct(c.shape(r))]),
        grads=False,
    )
case(
    "ArgMax",
    "ties",
    lambda c: (block("argmax", "axis: 1 top_k: 2"), [ties(c, c.shape())]),
    grads=False,
)
case(
    "ArgMax",
    "many_classes",
    lambda c: (block("argmax", "top_k: 5"), [(3, c.size(1001, 1100))]),
    grads=False,
)
