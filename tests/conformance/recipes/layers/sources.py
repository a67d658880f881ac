"""Layers without bottoms."""

from ..recorder import add, dims, input_layer, layer, recipe
from .common import block, resized


def source(c, text, passes=1):
    c.open_net(text)
    for _ in range(passes):
        c.do("forward")
        c.expect_each("data", list(c.net.blobs))


def dummy(tops, options):
    return layer("it", "DummyData", "", tops, block("dummy_data", options))


add(
    "layers/Input/starts_at_zero", lambda c: source(c, input_layer(a=c.shape(), b=c.shape(1), c=()))
)
add(
    "layers/Input/one_shape_for_all_tops",
    lambda c: source(
        c, layer("it", "Input", "", "a b", "input_param { shape { %s } }" % dims(c.shape(3)))
    ),
)
add(
    "layers/DummyData/default_filler",
    lambda c: source(c, dummy("a", "shape { %s }" % dims(c.shape()))),
)
add(
    "layers/DummyData/filler_each",
    lambda c: source(
        c,
        dummy(
            "a b",
            (
                "shape { %s } shape { %s } data_filler { value: %s } "
                'data_filler { type: "constant" value: -2 }'
                % (dims(c.shape()), dims(c.shape(1)), c.real(1, 5))
            ),
        ),
        2,
    ),
)
add(
    "layers/DummyData/one_for_all_tops",
    lambda c: source(
        c,
        dummy("a b", ("shape { %s } data_filler { value: %s }" % (dims(c.shape(3)), c.real(1, 5)))),
    ),
)
add(
    "layers/DummyData/legacy_dims",
    lambda c: source(
        c,
        dummy(
            "a b",
            (
                "num: %d channels: %d channels: 1 height: %d width: %d width: 1 "
                "data_filler { value: 7 }" % c.shape()
            ),
        ),
    ),
)


@recipe("layers/DummyData/constants_are_not_refilled")
def _(c):
    shape = c.shape(2)
    c.open_net(dummy("a", "shape { %s } data_filler { value: 7 }" % dims(shape)))
    c.feed(a=c.uniform(shape))
    c.do("forward")
    c.expect("data", "a")


@recipe("layers/Parameter/under_a_loss")
def _(c):
    shape = c.shape(3)
    c.open_net(
        input_layer(x=shape)
        + layer("it", "Parameter", "", "y", "parameter_param { shape { %s } }" % dims(shape))
        + layer("loss", "EuclideanLoss", "y x")
    )
    c.expect_each("param")
    c.draw_params()
    c.feed(x=c.uniform(shape))
    c.do("forward")
    c.expect_each("data", ["y", "loss"])
    c.do("backward")
    c.expect_each("param_diff")


def memory_data(c, options):
    shape = c.shape()
    c.open_net(
        layer(
            "it",
            "MemoryData",
            "",
            "data label",
            options
            + block("memory_data", "batch_size: %d channels: %d height: %d width: %d" % shape),
        )
    )
    for batches, passes in ((3, 4), (2, 1)):  # wraps around, then restarts on new arrays
        c.do(
            "set_input_arrays",
            data=c.source(c.uniform(resized(shape, 0, batches * shape[0]))),
            labels=c.source(c.labels((batches * shape[0],), 50)),
        )
        for _ in range(passes):
            c.do("forward")
            c.expect_each("data", ["data", "label"])


add("layers/MemoryData/wraps_and_restarts", memory_data, "")
add(
    "layers/MemoryData/arrays_bypass_transform",
    memory_data,
    "transform_param { scale: 0.5 mean_value: 3 } ",
)
