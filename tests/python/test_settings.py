"""A setting that is accepted does what it says. Any other is refused, with the right spelling."""

import copy

import numpy as np
import pytest
from google.protobuf import text_format

import caffe
from checkout import ZOO, command, needs_zoo, zoo_files
from net_text import layer, net_of, output_of, source, write_file
from small_nets import assert_close, draw, regression_settings

INPUTS = source("x", 2, 2, 1, 1) + source("z", 2, 2, 1, 1) + source("label", 2)
FILTERS = "convolution_param { num_output: 2 kernel_size: 1 %s }"

MISTAKES = [
    ("Accuracy", "x label", "loss_param { ignore_label: 1 }", "belongs in accuracy_param"),
    ("HingeLoss", "x label", "loss_param { ignore_label: 0 }", "loss_param.ignore_label has no"),
    ("EuclideanLoss", "x z", "loss_param { ignore_label: 255 }", "loss_param.ignore_label has no"),
    ("MultinomialLogisticLoss", "x label", "loss_param { normalization: VALID }", "Remove it"),
    ("SoftmaxWithLoss", "x label", "accuracy_param { ignore_label: 1 }", "belongs in loss_param"),
    ("InfogainLoss", "x label z", "softmax_param { axis: 2 }", "belongs in infogain_loss_param"),
    ("PReLU", "x", "relu_param { negative_slope: 0.1 }", "relu_param.negative_slope has no"),
    ("Bias", "x", "scale_param { axis: 0 }", "belongs in bias_param"),
    ("Input", "", "transform_param { scale: 0.5 }", "transform_param.scale has no"),
    ("Eltwise", "x z", "eltwise_param { operation: MAX coeff: [1, -1] }", "coeff has no effect"),
    ("Convolution", "x", FILTERS % "relu_param { negative_slope: 0.1 }", "needs a fuse_type"),
    ("Im2col", "x", "convolution_param { kernel_size: 1 group: 2 }", "group has no effect"),
    ("BatchNorm", "x", "batch_norm_param { eps: -1 }", "eps is -1"),
    ("BatchNorm", "x", "batch_norm_param { moving_average_fraction: 9 }", "from 0 to 1"),
    ("MVN", "x", "mvn_param { eps: -1 }", "eps is -1"),
    ("BN", "x", "bn_param { eps: -1 }", "eps is -1"),
    ("Normalize", "x", "norm_param { eps: -1 }", "eps is -1"),
    ("Power", "x", "power_param { scale: nan }", "scale is nan"),
    ("Scale", "x", "param { lr_mult: inf }", "lr_mult is inf"),
    ("Convolution", "x", FILTERS % "weight_filler { std: 1 }", 'is for type: "gaussian"'),
    ("Convolution", "x", FILTERS % 'weight_filler { type: "gaussian" max: 2 }', '"uniform"'),
    ("Scale", "x", "scale_param { bias_filler { value: 1 } }", "without bias_term"),
    ("Scale", "x z", "scale_param { axis: 0 filler { value: 2 } }", "second bottom"),
    ("Scale", "x z", "scale_param { axis: 0 num_axes: 2 }", "num_axes is 2, but has no effect"),
    ("Bias", "x label", "bias_param { axis: 0 num_axes: -1 }", "num_axes is -1"),
    ("RNN", "x z", "recurrent_param { num_output: 1 clip: 1 }", "needs a direction"),
    ("GRU", "x", "recurrent_param { num_output: 1 activation: RELU }", "for type RNN"),
    ("GRU", "x", "recurrent_param { num_output: 1 expose_hidden: true }", "whole sequences"),
    ("GRU", "x", "recurrent_param { num_output: 1 clip: 0 }", "above 0"),
    ("SoftmaxWithLoss", "x label", "loss_param { pre_fixed_normalizer: 8 }", "needs normalization"),
    ("SoftmaxWithLoss", "x label", "loss_param { weight_by_label_freqs: true }", "class_weighting"),
    ("FocalLoss", "x label", "focal_loss_param { beta: 2 }", "beta has no effect"),
]


@pytest.mark.parametrize(("kind", "bottoms", "settings", "message"), MISTAKES)
def test_a_layer_refuses_what_it_would_not_do(kind, bottoms, settings, message):
    with pytest.raises(caffe.Error, match=f'layer "y".*{message}'):
        net_of(INPUTS + layer(kind, bottoms, "y", settings), phase=caffe.TRAIN)


@pytest.mark.parametrize(
    "setting", ["scale: 0.5", 'mean_file: "m"', "crop_size: 2", "mirror: true"]
)
@pytest.mark.parametrize(("kind", "block"), [("Data", "data"), ("ImageData", "image_data")])
def test_a_transformation_is_sent_to_its_block(kind, block, setting):
    settings = f'{block}_param {{ source: "absent" batch_size: 1 {setting} }}'
    with pytest.raises(caffe.Error, match=f"{setting.split(':')[0]} .* belongs in transform_param"):
        net_of(layer(kind, "", "x label", settings))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("TanH", "relu_param { engine: CAFFE } loss_param { }"),
        ("Clip", "clip_param { min: 0 max: inf }"),
        ("Convolution", FILTERS % 'weight_filler { type: "xavier" std: 0.1 value: 0 }'),
        ("Convolution", FILTERS % "bias_term: false bias_filler { value: 0 }"),
    ],
)
def test_leftovers_that_ask_for_nothing_pass(kind, settings):
    assert "y" in net_of(INPUTS + layer(kind, "x", "y", settings), phase=caffe.TRAIN).outputs


def test_what_caffe_is_known_to_ignore_gets_a_warning():
    lrn = layer("LRN", "x", "y", "lrn_param { norm_region: WITHIN_CHANNEL k: 2 }")
    filters = layer("Convolution", "x", "w", FILTERS % 'weight_filler { type: "msra" std: 2 }')
    model = write_file("net.prototxt", INPUTS + lrn + filters)
    printed = command("time", "-model", model, "-iterations", "1").stderr
    assert "lrn_param.k has no effect" in printed
    assert "weight_filler.std has no effect" in printed


@pytest.mark.parametrize("num_axes", [4, -1])
def test_num_axes_may_describe_a_second_bottom(num_axes):
    net = net_of(
        INPUTS + layer("Bias", "x z", "y", f"bias_param {{ axis: 0 num_axes: {num_axes} }}")
    )
    x, z = draw(2, 2, 1, 1), draw(2, 2, 1, 1)
    assert_close(output_of(net, x=x, z=z), x + z)


@pytest.mark.parametrize("region", ["k: -2", "norm_region: WITHIN_CHANNEL alpha: -9"])
def test_lrn_takes_whole_powers_of_a_negative_base(anywhere, region):
    settings = f"lrn_param {{ local_size: 1 beta: 1 {region} }}"
    net = net_of(
        "force_backward: true " + source("x", 1, 4, 1, 1) + layer("LRN", "x", "y", settings)
    )
    x = np.float32([0.5, 1, -1, 2]).reshape(1, 4, 1, 1)
    k, alpha = (-2, 1) if region.startswith("k") else (1, -9)
    base = k + alpha * x**2
    assert_close(output_of(net, x=x), x / base)
    assert_close(net.backward(y=np.ones_like(x))["x"], (k - alpha * x**2) / base**2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stepsize": 10, "gamma": 0.1}, 'stepsize has no effect with lr_policy "fixed"'),
        ({"lr_policy": "step", "stepsize": 9, "stepvalue": [5]}, 'choose "multistep"'),
        ({"gamma": 0.1}, 'gamma has no effect with lr_policy "fixed"'),
        ({"power": 0.5}, "power has no effect"),
        ({"lr_policy": "poly", "max_iter": 9}, "needs a power"),
        ({"lr_policy": "inv", "power": 1}, "needs a gamma"),
        ({"lr_policy": "exp", "gamma": -1}, "a gamma of at least 0"),
        ({"momentum2": 0.999}, 'choose type: "Adam"'),
        ({"type": "Adam", "rms_decay": 0.9}, 'choose type: "RMSProp"'),
        ({"delta": 1e-6}, "delta has no effect"),
        ({"momentum": -0.9}, "momentum is -0.9"),
        ({"weight_decay": -1}, "weight_decay is -1"),
        ({"test_interval": 5}, "without a test_iter"),
    ],
)
def test_a_solver_refuses_what_it_would_not_do(settings, message):
    given = regression_settings()
    given.MergeFrom(caffe.SolverParameter(**settings))
    with pytest.raises(caffe.Error, match=message):
        caffe.get_solver(given)


def test_a_solver_class_overrules_the_type_and_its_settings():
    settings = regression_settings(type="Adam", momentum2=0.9)
    assert caffe.SGDSolver(settings).param.type == "SGD"
    assert caffe.SGDSolver(write_file("solver.prototxt", str(settings))).param.type == "SGD"


@needs_zoo
@pytest.mark.parametrize("file", zoo_files("solver", dialects=("bvlc", "opencl")))
def test_published_solvers_are_accepted(file):
    settings = text_format.Parse((ZOO / file).read_text(), caffe.SolverParameter())
    for field in ("net", "train_net", "test_net", "snapshot_prefix"):
        settings.ClearField(field)
    settings.net_param.CopyFrom(regression_settings().net_param)
    assert caffe.get_solver(settings).param.max_iter == settings.max_iter


@pytest.mark.parametrize(
    "change",
    [
        lambda param: setattr(param, "base_lr", 0),
        lambda param: param.stepvalue.append(3),
        lambda param: param.ClearField("momentum"),
        lambda param: setattr(param.net_param.layer[0], "name", "other"),
        lambda param: param.net_param.layer.add(name="more"),
    ],
)
def test_the_settings_of_a_built_solver_refuse_a_change(change):
    with pytest.raises(AttributeError, match="fixed when it is built"):
        change(caffe.get_solver(regression_settings()).param)


def test_the_settings_of_a_built_solver_read_as_a_message():
    settings = regression_settings(type="SGD", test_iter=[2], test_interval=5)
    param = caffe.get_solver(settings).param
    assert isinstance(param, caffe.SolverParameter)
    assert (param, param.test_iter, list(param.test_iter)) == (settings, [2], [2])
    assert str(param) == text_format.MessageToString(param) == str(settings)
    assert caffe.get_solver(param).param == settings
    changed = copy.copy(param)
    changed.base_lr = 0.5
    assert caffe.get_solver(changed).param.base_lr == 0.5


STEPS = 'lr_policy: "multistep" gamma: 0.1 stepvalue: '


@pytest.mark.parametrize(
    ("first", "second", "rate"),
    [
        (STEPS + "[2, 4]", STEPS + "[2, 50]", 0.1),
        (STEPS + "50", STEPS + "[1, 2, 3]", 0.001),
        ('lr_policy: "step" gamma: 0.1 stepsize: 2', STEPS + "50", 1),
        ('lr_policy: "fixed"', STEPS + "[2, 6]", 0.01),
    ],
)
def test_a_resumed_schedule_follows_the_solver_file(first, second, rate):
    """The gradient is 1, so a step moves the weight by the rate."""
    ones = "dummy_data_param { shape { dim: [1, 1] } data_filler { value: 1 } }"
    weight = "loss_weight: 1 inner_product_param { num_output: 1 bias_term: false }"
    net = layer("DummyData", "", "x", ones) + layer("InnerProduct", "x", "y", weight)
    common = f'net_param {{ {net} }} base_lr: 1 max_iter: 99 snapshot_prefix: "run" '
    solver = caffe.get_solver(write_file("first.prototxt", common + first))
    solver.step(6)
    solver.snapshot()
    solver = caffe.get_solver(write_file("second.prototxt", common + second))
    solver.restore("run_iter_6.solverstate")
    before = solver.net.params["y"][0].data.copy()
    solver.step(1)
    assert_close(before - solver.net.params["y"][0].data, [[rate]])


@pytest.mark.parametrize(
    "tents",
    [
        [[0.5, 1, 0.5]] * 2,
        [[0.5, 0.5], np.array([1, 3, 5, 5, 3, 1]) / 6],
        [[0.25, 0.75, 0.75, 0.25]] * 3,
        [[1]],
    ],
)
def test_the_bilinear_filler_is_a_centred_tent_on_each_axis(tents):
    sizes = [len(tent) for tent in tents]
    filler = 'weight_filler { type: "bilinear" }'
    settings = f"convolution_param {{ num_output: 2 kernel_size: {sizes} {filler} }}"
    net = net_of(source("x", 1, 1, *sizes) + layer("Deconvolution", "x", "y", settings))
    expected = np.prod(np.meshgrid(*tents, indexing="ij"), axis=0)
    assert_close(net.params["y"][0].data, [[expected] * 2])


@pytest.mark.parametrize("shape", [(3, 6, 6), (1, 3, 4, 4), (1, 3, 2, 9), (3, 1, 1)])
def test_a_mean_is_fitted_to_the_input(shape):
    transformer = caffe.io.Transformer({"x": (1, 3, 4, 4)})
    transformer.set_transpose("x", (2, 0, 1))
    levels = np.reshape([100, 110, 120], (3, 1, 1))
    transformer.set_mean("x", np.ones(shape) * levels)
    image = draw(4, 4, 3)
    assert_close(transformer.preprocess("x", image), image.transpose(2, 0, 1) - levels)


@pytest.mark.parametrize("shape", [(2, 4, 4), (2, 3, 4, 4), (4, 4, 3), (4, 4)])
def test_a_mean_of_other_channels_is_refused(shape):
    with pytest.raises(ValueError, match="the mean has shape"):
        caffe.io.Transformer({"x": (1, 3, 4, 4)}).set_mean("x", np.ones(shape))
