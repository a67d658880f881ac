"""Writes pytorch_values.json, for test_pytorch_values.py. To run, it needs torch and timm."""

import json
import pathlib

import numpy as np

RECORD = pathlib.Path(__file__).with_name("pytorch_values.json")

STEPS = 6
# The first spans several work-groups, the second has no decay, and the third starts at zero.
SHAPES = [(70, 131), (5,), (3, 2)]
TEST_LOSSES = [5, 4, 4, 4.5, 3.9375, 3, 3, 3, 3, 3, 3, 3]
CLASS_WEIGHTS = [0.01, 0.03, 0, 0.02]
LABELS = np.array([[0, 3, 9], [1, 2, 3]])


def wave(shape, phase):
    return np.sin(np.arange(np.prod(shape)) * 0.7 + phase).reshape(shape).astype(np.float32)


def first_values():
    return [wave(SHAPES[0], 0), wave(SHAPES[1], 1), np.zeros(SHAPES[2], np.float32)]


def gradients(step):
    return [0.1 * wave(shape, 2 + step) ** 3 for shape in SHAPES]


def sample(arrays):
    return np.concatenate([np.ravel(array)[:: 1 + np.size(array) // 8] for array in arrays])


def scores():
    return 3 * wave((2, 4, 3), 0.5)


def soft_labels():
    shares = wave((2, 4, 3), 2) ** 2
    return shares / shares.sum(1, keepdims=True)


def optimisers():
    import timm.optim
    import torch
    from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

    makers = {
        "AdamW": lambda groups: torch.optim.AdamW(groups, 0.05, eps=1e-3),
        "LARS": lambda groups: timm.optim.Lars(groups, 0.05, 0.9, trust_coeff=0.2, eps=0),
        "LAMB": lambda groups: timm.optim.Lamb(groups, 0.05, eps=1e-3, max_grad_norm=None),
    }
    for name, make in makers.items():
        model = torch.nn.ParameterList(torch.tensor(array).double() for array in first_values())
        groups = [
            {"params": [p], "weight_decay": d} for p, d in zip(model, (0.1, 0, 0.1), strict=True)
        ]
        optimiser = make(groups)
        average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.75))
        for step in range(STEPS):
            for parameter, gradient in zip(model, gradients(step), strict=True):
                parameter.grad = torch.tensor(gradient).double()
            optimiser.step()
            average.update_parameters(model)
        yield name, sample(p.detach().numpy() for p in model)
        yield f"{name} average", sample(p.detach().numpy() for p in average.module)


def schedules():
    import torch
    from torch.optim import lr_scheduler as lr

    def after_warm_up(sgd, rest):
        return lr.SequentialLR(sgd, [lr.LinearLR(sgd, 0.25, total_iters=3), rest], [3])

    makers = {
        "cosine": lambda sgd: lr.CosineAnnealingLR(sgd, 12),
        "warm cosine": lambda sgd: after_warm_up(sgd, lr.CosineAnnealingLR(sgd, 9, 0.125)),
        "warm linear": lambda sgd: after_warm_up(sgd, lr.LinearLR(sgd, 1, 0.125, 9)),
        "warm multistep": lambda sgd: after_warm_up(sgd, lr.MultiStepLR(sgd, [2, 5], 0.5)),
        "plateau": lambda sgd: lr.ReduceLROnPlateau(
            sgd, factor=0.5, patience=1, threshold=0.125, threshold_mode="abs", min_lr=0.1
        ),
    }
    for name, make in makers.items():
        sgd = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1)
        schedule, rates = make(sgd), []
        for loss in TEST_LOSSES:
            rates.append(sgd.param_groups[0]["lr"])
            sgd.step()
            schedule.step(*([loss] if name == "plateau" else []))
        yield name, np.array(rates)


def losses():
    """Focal and Dice are formulas, which torch differentiates."""
    import torch
    from torch.nn.functional import cross_entropy, one_hot

    labels, soft = torch.tensor(LABELS), torch.tensor(soft_labels()).double()
    weights, valid = torch.tensor(CLASS_WEIGHTS).double(), labels != 9

    def hard(x, **options):
        return cross_entropy(x, labels, ignore_index=9, **options)

    def focal(x):
        terms = hard(x, reduction="none")[valid]
        return ((1 - (-terms).exp()) ** 1.5 * terms).mean()

    def dice(x):
        p, t = x.softmax(1).movedim(1, -1)[valid], one_hot(labels[valid], 4)
        return 1 - ((2 * (p * t).sum(0) + 0.5) / ((p + t).sum(0) + 0.5)).mean()

    functions = {
        "smoothed": lambda x: hard(x, label_smoothing=0.1),
        "weighted": lambda x: hard(x, weight=weights, label_smoothing=0.1),
        "weighted sum": lambda x: hard(x, weight=weights, reduction="sum"),
        "soft": lambda x: cross_entropy(x, soft, weights, label_smoothing=0.1),
        "focal": focal,
        "dice": dice,
    }
    for name, function in functions.items():
        x = torch.tensor(scores()).double().requires_grad_()
        loss = function(x)
        loss.backward()
        yield name, np.append(loss.item(), x.grad.numpy())


if __name__ == "__main__":
    import timm
    import torch

    lines = [f'"versions": "torch {torch.__version__}, timm {timm.__version__}"']
    for name, values in (*optimisers(), *schedules(), *losses()):
        lines.append(f'"{name}": {json.dumps([float(f"{value:.9g}") for value in values])}')
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
