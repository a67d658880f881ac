"""Pooling, SPP and LRN."""

from ..recorder import add
from .common import block, case, large, single, ties


def pooling(c, method, options, size=None, tops=1, values=None):
    shape = (c.pick(1, 2), c.size(2, 5)) + (size(c) if size else c.sizes(2, 6, 13))
    single(
        c,
        "Pooling",
        block("pooling", ("pool: %s " % method if method else "") + options),
        [values(c, shape) if values else c.distinct(shape)],
        tops=tops,
        top_diffs=1,
    )


def odd_even(c):
    return (c.pick(7, 9, 11), c.pick(6, 8, 10))


WINDOWS = dict(
    k2_stride2=("kernel_size: 2 stride: 2", odd_even),
    k3_stride2=("kernel_size: 3 stride: 2", odd_even),
    k3=("kernel_size: 3",),
    k3_pad1=("kernel_size: 3 pad: 1",),
    k1=("kernel_size: 1",),
    k3_stride2_pad1=("kernel_size: 3 stride: 2 pad: 1", odd_even),
    k2_stride2_pad1_last_window_dropped=("kernel_size: 2 stride: 2 pad: 1", odd_even),
    k3_stride3_pad2=("kernel_size: 3 stride: 3 pad: 2",),
    k5_stride3=("kernel_size: 5 stride: 3",),
    k5_stride4_pad2=("kernel_size: 5 stride: 4 pad: 2",),
    stride_beyond_kernel=("kernel_size: 2 stride: 3", lambda c: (c.pick(7, 10), c.pick(8, 11))),
    k1_stride2=("kernel_size: 1 stride: 2", lambda c: (c.pick(5, 7), c.pick(9, 11))),
    rect=("kernel_h: 2 kernel_w: 5 stride_h: 1 stride_w: 3 pad_h: 1 pad_w: 2",),
    pad_on_one_axis=("kernel_size: 3 stride: 2 pad_h: 0 pad_w: 1", odd_even),
    one_wide=("kernel_h: 3 kernel_w: 1 stride: 2", lambda c: (c.size(6, 15), 1)),
    kernel_beyond_input=("kernel_size: 3 stride: 2", lambda c: (2, c.size(5, 9))),
    padded_kernel_beyond_input=("kernel_size: 5 pad: 2", lambda c: (2, 3)),
    whole_input=("kernel_size: 7", lambda c: (7, 7)),
    global_=("global_pooling: true",),
    global_1x1=("global_pooling: true", lambda c: (1, 1)),
    global_wide=("global_pooling: true", lambda c: c.sizes(2, 17, 23)),
)
for method in ("MAX", "AVE"):
    for name, window in WINDOWS.items():
        add("layers/Pooling/%s_%s" % (method.lower(), name.rstrip("_")), pooling, method, *window)
for name in ("k2_stride2", "k3_stride2_pad1", "k3_pad1", "global_"):
    add("layers/Pooling/max_mask_" + name.rstrip("_"), pooling, "MAX", *WINDOWS[name], tops=2)
    add("layers/Pooling/max_ties_" + name.rstrip("_"), pooling, "MAX", *WINDOWS[name], values=ties)
add("layers/Pooling/max_mask_ties", pooling, "MAX", "kernel_size: 3 stride: 2", tops=2, values=ties)
add(
    "layers/Pooling/max_all_negative_padded",
    pooling,
    "MAX",
    "kernel_size: 3 stride: 2 pad: 1",
    values=lambda c, shape: c.distinct(shape, -9, -1),
)
add("layers/Pooling/default_method", pooling, "", "kernel_size: 2 stride: 2")
for name, options in (
    ("max", "pool: MAX kernel_size: 3 stride: 2"),
    ("global", "pool: AVE global_pooling: true"),
    ("ave", "pool: AVE kernel_size: 3 stride: 2 pad: 1"),
):
    case("Pooling", "large_" + name, lambda c, o=options: (block("pooling", o), [large(c)]))

for method in ("MAX", "AVE"):
    for height in (1, 2, 3):
        case(
            "SPP",
            "%s_height%d" % (method.lower(), height),
            lambda c, m=method, h=height: (
                block("spp", "pyramid_height: %d pool: %s" % (h, m)),
                [c.distinct((2, c.size(2, 3)) + c.sizes(2, 9, 15))],
            ),
        )

for region in ("ACROSS_CHANNELS", "WITHIN_CHANNEL"):
    for name, options, shape in (
        ("defaults", "", None),
        ("size1", "local_size: 1", None),
        ("size3", "local_size: 3 alpha: {a} beta: {b}", None),
        ("k", "local_size: 3 alpha: {a} k: {k}", None),
        ("window_beyond_input", "local_size: 9 alpha: {a}", lambda c: (2, 3, 2, 3)),
        ("one_pixel", "alpha: {a} beta: {b}", lambda c: (3, c.size(9, 23), 1, 1)),
        ("large", "alpha: {a} beta: 0.75", large),
    ):
        case(
            "LRN",
            "%s_%s" % (region.split("_")[0].lower(), name),
            lambda c, o=options, r=region, s=shape: (
                block(
                    "lrn",
                    "norm_region: %s " % r
                    + o.format(a=c.real(0.5, 3), b=c.real(0.3, 1.2), k=c.real(1.5, 3)),
                ),
                [c.uniform(s(c) if s else (2, c.size(6, 11)) + c.sizes(2, 3, 7), -2, 2)],
            ),
        )
case(
    "LRN",
    "alexnet",
    lambda c: (
        block("lrn", "local_size: 5 alpha: 0.0001 beta: 0.75"),
        [c.uniform((2, c.size(9, 15), 3, 5), 0, 200)],
    ),
)
