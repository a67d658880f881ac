"""Update rules, schedules and losses, against what record_pytorch.py has recorded."""

import json

import numpy as np
import pytest

import caffe
import record_pytorch as inputs
from net_text import layer, net_of, source, write_file

RECORDED = json.loads(inputs.RECORD.read_text())


def assert_as_recorded(found, name):
    np.testing.assert_allclose(found, RECORDED[name], rtol=2e-5, atol=2e-7, equal_nan=False)


def solver_of(net, settings):
    return caffe.get_solver(write_file("solver.prototxt", f"net_param {{ {net} }} {settings}"))


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        ("AdamW", "delta: 1e-3"),
        ("LARS", "momentum: 0.9 local_gw_ratio: 0.2"),
        ("LAMB", "delta: 1e-3"),
    ],
)
def test_update_rules_and_their_average(rule, settings, anywhere):
    net = "".join(
        layer(
            "Parameter",
            "",
            f"p{i}",
            f"param {{ decay_mult: {int(i != 1)} }} "
            f"parameter_param {{ shape {{ dim: {list(shape)} }} }}",
        )
        for i, shape in enumerate(inputs.SHAPES)
    )
    solver = solver_of(
        net,
        f'type: "{rule}" base_lr: 0.05 lr_policy: "fixed" weight_decay: 0.1 ema_decay: 0.75 '
        + settings,
    )
    blobs = [blobs[0] for blobs in solver.net.params.values()]
    for blob, values in zip(blobs, inputs.first_values(), strict=True):
        blob.data[...] = values
    for step in range(inputs.STEPS):
        for blob, gradient in zip(blobs, inputs.gradients(step), strict=True):
            blob.diff[...] = gradient
        solver.apply_update()
    assert_as_recorded(inputs.sample(blob.data for blob in blobs), rule)
    solver.snapshot()
    averaged = net_of(net, f"solver_iter_{inputs.STEPS}_ema.caffemodel")
    found = inputs.sample(blobs[0].data for blobs in averaged.params.values())
    assert_as_recorded(found, f"{rule} average")


WARM = "warmup_iter: 3 warmup_start_lr: 0.25"
SCHEDULES = {
    "cosine": 'lr_policy: "cosine"',
    "warm cosine": f'lr_policy: "cosine" min_lr: 0.125 {WARM}',
    "warm linear": f'lr_policy: "linear" min_lr: 0.125 {WARM}',
    "warm multistep": f'lr_policy: "multistep" gamma: 0.5 stepvalue: [5, 8] {WARM}',
    "plateau": 'lr_policy: "plateau" gamma: 0.5 plateau_patience: 1 monitor_min_delta: 0.125 '
    "min_lr: 0.1",
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules(name):
    solver = solver_of(
        source("x", 1) + layer("Reduction", "x", "loss", "loss_weight: 1"),
        f"base_lr: 1 max_iter: 12 test_iter: 1 test_interval: 1 {SCHEDULES[name]}",
    )
    rates = []
    for loss in inputs.TEST_LOSSES:
        rates.append(solver.lr)
        solver.test_nets[0].blobs["x"].data[...] = loss
        solver.step(1)
    assert_as_recorded(rates, name)


WEIGHTS = f"class_weighting: {inputs.CLASS_WEIGHTS}"
LOSSES = {
    "smoothed": ("SoftmaxWithLoss", "ignore_label: 9 label_smoothing: 0.1", ""),
    "weighted": ("SoftmaxWithLoss", f"ignore_label: 9 label_smoothing: 0.1 {WEIGHTS}", ""),
    "weighted sum": ("SoftmaxWithLoss", f"ignore_label: 9 normalization: NONE {WEIGHTS}", ""),
    "soft": ("SoftmaxWithLoss", f"soft_labels: true label_smoothing: 0.1 {WEIGHTS}", ""),
    "focal": ("FocalLoss", "ignore_label: 9", "focal_loss_param { gamma: 1.5 }"),
    "dice": ("DiceLoss", "ignore_label: 9", "dice_loss_param { smooth: 0.5 }"),
}


@pytest.mark.parametrize("name", LOSSES)
def test_losses(name, anywhere):
    kind, shared, own = LOSSES[name]
    labels = inputs.soft_labels() if name == "soft" else inputs.LABELS
    net = net_of(
        "force_backward: true"
        + "\n"
        + source("x", 2, 4, 3)
        + source("t", *labels.shape)
        + layer(kind, "x t", "loss", f"loss_param {{ {shared} }} {own}")
    )
    net.blobs["t"].data[...] = labels
    # On a device, the later passes are replayed.
    for factor in (0, 2, 3, 1):
        net.blobs["x"].data[...] = factor * inputs.scores()
        loss = net.forward()["loss"].item()
        net.backward()
    assert_as_recorded(np.append(loss, net.blobs["x"].diff), name)
