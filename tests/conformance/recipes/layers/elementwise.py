"""Layers that work element by element."""

from ..recorder import repeated
from .common import block, case, large, ties, with_zeros


def signed(c, shape):
    return c.off_zero(shape, 3)


def positive(c, shape):
    return c.uniform(shape, 0.3, 3)


def extreme(c, shape):
    values = c.off_zero(shape, 3)
    values.flat[:8] = [-1e4, -200, -95, -30, 30, 95, 200, 1e4]
    return c.rng.permutation(values.ravel()).reshape(shape)


def neuron(kind, name, options="", values=signed, shape=None, **rest):
    """In `options`, {p} is a positive number, {q} another, {n} a negative one, {f} a fraction."""

    def draw(c):
        text = options.format(
            p=c.real(1.2, 2.5), q=c.real(1.2, 2.5), n=c.real(-1.5, -0.3), f=c.real(0.1, 0.8)
        )
        return block(kind.lower(), text), [values(c, shape(c) if shape else c.shape())]

    case(kind, name, draw, **rest)


for kind in ("ReLU", "ELU", "Sigmoid", "TanH", "AbsVal", "BNLL", "Exp", "Log", "Power"):
    values = positive if kind == "Log" else signed
    neuron(kind, "defaults", values=values)
    neuron(kind, "one_axis", values=values, shape=lambda c: (c.size(9, 70),))
    neuron(
        kind,
        "large",
        shape=large,
        values=lambda c, shape, k=kind: c.uniform(shape, 0.3 if k == "Log" else -2, 2),
    )
for kind in ("ReLU", "ELU", "Sigmoid", "TanH", "Exp"):
    neuron(kind, "in_place", inplace=True)
for kind in ("ReLU", "ELU", "AbsVal", "PReLU"):
    neuron(kind, "exact_zeros", values=with_zeros)
for kind in ("Sigmoid", "TanH", "BNLL", "ELU"):
    neuron(kind, "extreme_inputs", values=extreme)
neuron("BNLL", "far_from_zero", values=lambda c, shape: c.uniform(shape, -120, 120))
neuron("ReLU", "five_axes", shape=lambda c: c.shape(5))
neuron("ReLU", "no_axes", values=positive, shape=lambda c: ())
neuron("ReLU", "leaky", "negative_slope: {f}")
neuron("ReLU", "leaky_in_place", "negative_slope: {f}", inplace=True)
neuron("ReLU", "leaky_exact_zeros", "negative_slope: {f}", values=with_zeros)
neuron("ReLU", "slope_below_zero", "negative_slope: {n}")
neuron("ReLU", "slope_above_one", "negative_slope: {p}")
neuron("ELU", "alpha", "alpha: {f}")
neuron("ELU", "alpha_zero", "alpha: 0")
neuron("ELU", "alpha_exact_zeros", "alpha: {f}", values=with_zeros)
neuron("Exp", "scale_shift", "scale: {n} shift: {f}")
neuron("Exp", "base", "base: {p}")
neuron("Exp", "base_scale_shift", "base: {p} scale: {f} shift: {n}")
neuron("Log", "scale_shift", "scale: {p} shift: {f}", values=positive)
neuron("Log", "base", "base: 10", values=positive)
neuron("Log", "base_scale_shift", "base: {p} scale: {f} shift: {q}", values=positive)
neuron("Power", "affine", "scale: {n} shift: {p}")
neuron("Power", "affine_in_place", "scale: {n} shift: {p}", inplace=True)
neuron("Power", "square", "power: 2")
neuron("Power", "square_scale_shift", "power: 2 scale: {n} shift: {f}")
neuron("Power", "square_exact_zeros", "power: 2", values=with_zeros)
neuron("Power", "cube_of_negatives", "power: 3 scale: {p}")
neuron("Power", "reciprocal", "power: -1")
neuron("Power", "fractional", "power: {f} scale: {p} shift: {q}", values=positive)
neuron("Power", "fractional_negative", "power: {n}", values=positive)
neuron("Power", "power_zero", "power: 0 scale: {p} shift: {n}")
neuron("Power", "scale_zero", "power: {p} scale: 0 shift: {q}")
neuron("Threshold", "defaults", values=with_zeros, grads=False)
neuron("Threshold", "threshold", "threshold: {f}", grads=False)
neuron(
    "Threshold", "equal_is_zero", "threshold: 1", values=lambda c, s: c.labels(s, 3), grads=False
)
neuron("Threshold", "in_place", "threshold: {n}", grads=False, inplace=True)
neuron("Dropout", "test_phase", "dropout_ratio: {f}", phase="TEST")
neuron("Dropout", "test_phase_in_place", phase="TEST", inplace=True)
neuron("Dropout", "ratio_zero", "dropout_ratio: 0")
neuron("PReLU", "per_channel")
neuron("PReLU", "default_slope", params=[])
neuron("PReLU", "filler", "filler {{ value: {f} }}", params=[])
neuron("PReLU", "shared", "channel_shared: true")
neuron("PReLU", "in_place", inplace=True)
neuron("PReLU", "shared_in_place", "channel_shared: true", inplace=True)
neuron("PReLU", "two_axes", shape=lambda c: c.shape(2))
neuron("PReLU", "three_axes", shape=lambda c: c.shape(3))
neuron("PReLU", "large", shape=large, values=lambda c, shape: c.uniform(shape))


def eltwise(c, options, count, shape=None):
    shape = shape or c.shape()
    inputs = [shape] * count if shape[1] > 7 else list(c.distinct((count,) + shape))
    return block("eltwise", options), inputs


for name, options in (("sum", ""), ("prod", "operation: PROD"), ("max", "operation: MAX")):
    for count in (2, 3, 5):
        case(
            "Eltwise",
            "%s_of%d" % (name, count),
            lambda c, o=options, n=count: eltwise(c, o, n, c.shape(4 if n < 5 else 2)),
        )
    case("Eltwise", name + "_large", lambda c, o=options: eltwise(c, o, 2, large(c)))
case(
    "Eltwise",
    "coeffs",
    lambda c: eltwise(c, repeated("coeff", [c.real(-2, 2), 1, c.real(-2, 2)]), 3),
)
case("Eltwise", "difference", lambda c: eltwise(c, "operation: SUM coeff: 1 coeff: -1", 2))
case("Eltwise", "coeff_zero", lambda c: eltwise(c, "coeff: 0 coeff: 2", 2))
case(
    "Eltwise",
    "prod_unstable_grad",
    lambda c: eltwise(c, "operation: PROD stable_prod_grad: false", 3),
)
case(
    "Eltwise",
    "prod_exact_zeros",
    lambda c: (block("eltwise", "operation: PROD"), [with_zeros(c, s) for s in [c.shape()] * 3]),
)
case(
    "Eltwise",
    "max_ties",
    lambda c: (block("eltwise", "operation: MAX"), [ties(c, s) for s in [c.shape()] * 2]),
)
