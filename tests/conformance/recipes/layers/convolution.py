"""Convolution, Deconvolution and Im2col."""

from ..recorder import add, repeated
from .common import block, single


def convolution(
    c,
    kind,
    kernel,
    stride=1,
    pad=0,
    dilation=1,
    group=1,
    spatial=2,
    lead=None,
    channels=None,
    outputs=None,
    size=None,
    extra="",
    hw=False,
    bottoms=1,
    slack=(1, 7),
):
    """Geometry is an int or one int per axis; `channels` and `outputs` are per-group ranges."""

    def per_axis(v):
        return [v] * spatial if isinstance(v, int) else list(v)

    default = (2, 7) if group == 1 and max(per_axis(kernel) + [1]) < 7 and spatial < 3 else (2, 3)

    def draw(span):
        return span if isinstance(span, int) else c.size(*(span or default))

    channels, outputs = draw(channels) * group, draw(outputs) * group
    if size is None:
        size = []
        for k, s, p, d in zip(*map(per_axis, (kernel, stride, pad, dilation))):
            if kind == "Deconvolution":
                least = max(2, (2 * p - (k - 1) * d) // s + 2)
                size.append(least + c.int(0, 2 if s > 2 or spatial > 2 else 4))
            else:
                size.append(max(2, (k - 1) * d + 1 - 2 * p) + (s - 1) * 2 + c.int(*slack))
        if spatial == 2 and size[0] == size[1]:
            size[c.int(0, 1)] += 1
    else:
        size = [s if isinstance(s, int) else c.size(*s) for s in size]
    words = [] if kind == "Im2col" else ["num_output: %d" % outputs]
    for field, value, unset in (
        ("kernel_size", kernel, None),
        ("stride", stride, 1),
        ("pad", pad, 0),
        ("dilation", dilation, 1),
        ("group", group, 1),
    ):
        if hw and not isinstance(value, int) and field != "dilation":
            words.append("{0}_h: {1} {0}_w: {2}".format(field.split("_")[0], *value))
        elif value != unset:
            words.append(repeated(field, [value] if isinstance(value, int) else value))
    lead = (c.pick(2, 3),) if lead is None else lead
    if len(lead) != 1:
        words.append("axis: %d" % len(lead))
    shape = lead + (channels,) + tuple(size)
    single(
        c, kind, block("convolution", " ".join(words + [extra])), [shape] * bottoms, tops=bottoms
    )


GEOMETRIES = dict(
    k1=dict(kernel=1),
    k1_stride2=dict(kernel=1, stride=2),
    k1_pad1=dict(kernel=1, pad=1),
    k1_group=dict(kernel=1, group=3),
    k1_no_bias=dict(kernel=1, extra="bias_term: false"),
    k1_on_1x1=dict(kernel=1, size=(1, 1), channels=(9, 23), outputs=(9, 23)),
    k2=dict(kernel=2),
    k2_stride2=dict(kernel=2, stride=2),
    k2_stride3=dict(kernel=2, stride=3),
    k3=dict(kernel=3),
    k3_pad1=dict(kernel=3, pad=1),
    k3_pad2=dict(kernel=3, pad=2),
    k3_pad_beyond_kernel=dict(kernel=3, pad=4, channels=(2, 3), outputs=(2, 3), slack=(1, 3)),
    k3_stride2=dict(kernel=3, stride=2),
    k3_stride2_pad1=dict(kernel=3, stride=2, pad=1),
    k3_stride3_pad1=dict(kernel=3, stride=3, pad=1),
    k3_pad1_no_bias=dict(kernel=3, pad=1, extra="bias_term: false"),
    k3_pad1_batch1=dict(kernel=3, pad=1, lead=(1,)),
    k3_pad1_batch17=dict(
        kernel=3, pad=1, lead=(17,), channels=(2, 3), outputs=(2, 3), slack=(1, 2)
    ),
    k3_pad1_one_channel=dict(kernel=3, pad=1, channels=1),
    k3_pad1_one_output=dict(kernel=3, pad=1, outputs=1),
    k3_pad1_one_wide=dict(kernel=3, pad=1, size=((5, 13), 1)),
    k3_pad1_one_high=dict(kernel=3, pad=1, size=(1, (5, 13))),
    k3_pad1_on_1x1=dict(kernel=3, pad=1, size=(1, 1)),
    k3_whole_input=dict(kernel=3, size=(3, 3)),
    k4_stride2_pad1=dict(kernel=4, stride=2, pad=1),
    k5=dict(kernel=5),
    k5_pad2=dict(kernel=5, pad=2),
    k5_stride2_pad2=dict(kernel=5, stride=2, pad=2),
    k5_pad2_on_2x3=dict(kernel=5, pad=2, size=(2, 3)),
    k7_pad3=dict(kernel=7, pad=3),
    k7_stride2_pad3=dict(kernel=7, stride=2, pad=3, channels=3),
    k11_stride4=dict(kernel=11, stride=4, channels=3),
    rect_1x7=dict(kernel=(1, 7), pad=(0, 3), hw=True),
    rect_7x1=dict(kernel=(7, 1), pad=(3, 0), hw=True),
    rect_hw=dict(kernel=(2, 5), stride=(3, 2), pad=(1, 2), hw=True),
    rect_repeated=dict(kernel=(5, 2), stride=(1, 3), pad=(2, 0)),
    k3_uneven_pad=dict(kernel=3, pad=(0, 2), hw=True),
    k3_uneven_stride=dict(kernel=3, stride=(2, 1)),
    dilation2=dict(kernel=3, dilation=2),
    dilation2_pad2=dict(kernel=3, dilation=2, pad=2),
    dilation3_stride2=dict(kernel=3, dilation=3, stride=2, pad=1),
    dilation2_stride2=dict(kernel=3, dilation=2, stride=2, pad=2),
    dilation_per_axis=dict(kernel=(3, 2), dilation=(2, 3), pad=(1, 0)),
    dilation6_pad6=dict(kernel=3, dilation=6, pad=6),
    dilation_k1=dict(kernel=1, dilation=2),
    group2=dict(kernel=3, pad=1, group=2),
    group3_stride2=dict(kernel=3, stride=2, group=3),
    group2_k5=dict(kernel=5, pad=2, group=2),
    group_dilation=dict(kernel=3, dilation=2, pad=1, group=2),
    depthwise=dict(kernel=3, pad=1, group=7, channels=1, outputs=1),
    depthwise_stride2=dict(kernel=3, pad=1, stride=2, group=5, channels=1, outputs=1),
    depthwise_k5_no_bias=dict(
        kernel=5, pad=2, group=6, channels=1, outputs=1, extra="bias_term: false"
    ),
    depthwise_dilation=dict(kernel=3, pad=2, dilation=2, group=5, channels=1, outputs=1),
    depthwise_multiplier=dict(kernel=3, pad=1, group=3, channels=1, outputs=(2, 3)),
    depthwise_rect=dict(kernel=(1, 5), pad=(0, 1), stride=(2, 1), group=5, channels=1, outputs=1),
    group_one_output_each=dict(kernel=3, group=3, outputs=1),
    nd0=dict(kernel=1, spatial=0),
    nd1=dict(kernel=3, spatial=1),
    nd1_k1=dict(kernel=1, spatial=1),
    nd1_everything=dict(kernel=4, stride=2, pad=3, dilation=2, group=2, spatial=1),
    nd3=dict(kernel=3, pad=1, spatial=3, slack=(1, 3)),
    nd3_k1=dict(kernel=1, spatial=3, slack=(0, 3)),
    nd3_everything=dict(
        kernel=(2, 3, 1),
        stride=(1, 2, 2),
        pad=(1, 0, 1),
        dilation=(2, 1, 1),
        group=2,
        spatial=3,
        slack=(0, 2),
    ),
    nd4=dict(kernel=2, spatial=4, slack=(0, 2)),
    force_nd_im2col=dict(kernel=(3, 2), stride=2, pad=1, extra="force_nd_im2col: true"),
    axis0=dict(kernel=3, pad=1, lead=()),
    axis2=dict(kernel=3, stride=2, lead=(2, 3), slack=(0, 2)),
    axis2_nd1=dict(kernel=3, pad=1, lead=(3, 2), spatial=1),
    axis_negative=dict(kernel=3, extra="axis: -3"),
    two_bottoms=dict(kernel=3, pad=1, bottoms=2, slack=(1, 3)),
    three_bottoms_k1_group=dict(kernel=1, group=2, bottoms=3, slack=(0, 2)),
    engine_caffe=dict(kernel=3, pad=1, extra="engine: CAFFE"),
)
# Big enough to span several tiles of a blocked kernel; ragged, or exactly aligned.
LARGE_GEOMETRIES = dict(
    k1=dict(kernel=1, channels=(130, 200), outputs=(66, 150), size=((13, 19), (21, 30))),
    k1_aligned=dict(kernel=1, channels=128, outputs=64, size=(16, 16), lead=(4,)),
    k1_stride2=dict(
        kernel=1, stride=2, channels=(65, 99), outputs=(130, 150), size=((13, 19), (21, 30))
    ),
    k3=dict(kernel=3, pad=1, channels=(65, 79), outputs=(66, 99), size=((13, 19), (21, 30))),
    k3_aligned=dict(kernel=3, pad=1, channels=64, outputs=128, size=(16, 16), lead=(4,)),
    k3_no_pad=dict(kernel=3, channels=(33, 47), outputs=(33, 47), size=((21, 30), (13, 19))),
    k3_deep=dict(kernel=3, pad=1, channels=(257, 270), outputs=(129, 140), size=(7, 6)),
    k3_wide_image=dict(kernel=3, pad=1, channels=3, outputs=(17, 23), size=((65, 75), (130, 150))),
    k3_stride2=dict(
        kernel=3, pad=1, stride=2, channels=(33, 47), outputs=(65, 79), size=((21, 30), (13, 19))
    ),
    k3_dilation=dict(
        kernel=3, pad=2, dilation=2, channels=(33, 47), outputs=(33, 47), size=((13, 19), (21, 30))
    ),
    k3_many_groups=dict(kernel=3, pad=1, group=32, channels=4, outputs=4, size=(14, 14)),
    k5_group2=dict(
        kernel=5, pad=2, group=2, channels=(17, 27), outputs=(33, 39), size=((13, 19), (21, 27))
    ),
    k7_stride2=dict(kernel=7, pad=3, stride=2, channels=3, outputs=64, size=((41, 47), (49, 59))),
    k11_stride4=dict(kernel=11, stride=4, channels=3, outputs=(33, 50), size=((51, 59), (61, 71))),
    depthwise=dict(kernel=3, pad=1, group=67, channels=1, outputs=1, size=((21, 30), (33, 39))),
    depthwise_stride2=dict(
        kernel=3, pad=1, stride=2, group=96, channels=1, outputs=1, size=(28, 28)
    ),
    batch67=dict(
        kernel=3, pad=1, lead=(67,), channels=(9, 15), outputs=(17, 23), size=((5, 7), (9, 11))
    ),
)


def random_convolution(c, kind):
    def two(low, high):
        return (c.int(low, high), c.int(low, high))

    convolution(
        c,
        kind,
        kernel=two(1, 5),
        stride=two(1, 3),
        pad=two(0, 2),
        dilation=two(1, 2),
        group=c.int(1, 3),
        hw=c.pick(False, True),
        lead=(c.int(1, 3),),
        slack=(0, 4),
        channels=(1, 3),
        outputs=(1, 3),
        extra=c.pick("", "bias_term: false"),
    )


for kind in ("Convolution", "Deconvolution"):
    for name, geometry in GEOMETRIES.items():
        add("layers/%s/%s" % (kind, name), convolution, kind, **geometry)
    for name, geometry in LARGE_GEOMETRIES.items():
        if kind == "Convolution" or name in (
            "k1",
            "k3",
            "k3_stride2",
            "k5_group2",
            "depthwise_stride2",
        ):
            add("layers/%s/large_%s" % (kind, name), convolution, kind, **geometry)
    for i in range(16 if kind == "Convolution" else 8):
        add("layers/%s/random%d" % (kind, i), random_convolution, kind)
for name in (
    "k1",
    "k3",
    "k3_stride2_pad1",
    "rect_hw",
    "dilation_per_axis",
    "nd1",
    "nd3",
    "force_nd_im2col",
    "axis2",
):
    add(
        "layers/Im2col/" + name,
        convolution,
        "Im2col",
        **dict(GEOMETRIES[name], channels=2, slack=(0, 3)),
    )


def bilinear(c, factor):
    channels = c.size(2, 3)
    single(
        c,
        "Deconvolution",
        block(
            "convolution",
            (
                "num_output: %d group: %d kernel_size: %d stride: %d pad: %d bias_term: false "
                'weight_filler { type: "bilinear" }'
            )
            % (channels, channels, 2 * factor - factor % 2, factor, factor // 2),
        ),
        [(2, channels) + c.sizes(2, 2, 5)],
        params=[],
    )


for factor in (2, 3, 4):
    add("layers/Deconvolution/bilinear_filler_x%d" % factor, bilinear, factor)
