"""Layers that are ONNX's operators of the same name, and work element by element."""

import math

from ._graph import BOOL, ELEMENT_TYPES, FLOAT, INT64, UINT8, Converter, Step

_UNARY = """Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Floor HardSwish IsNaN Mish Neg
    Reciprocal Round Sign Sin Sinh Softsign Sqrt Tan""".split()  # noqa: SIM905
_BINARY = "Add Sub Mul Div Min Max Equal Less Greater LessOrEqual GreaterOrEqual".split()  # noqa: SIM905


def _operands(step: Step) -> list[str]:
    settings = step.layer.operand_param
    if settings.HasField("first"):
        return [step.like(step.x, settings.first), step.x]
    if settings.HasField("second"):
        return [step.x, step.like(step.x, settings.second)]
    return step.bottoms


def of_one_type(step: Step, values: list[str]) -> list[str]:
    types = {step.graph.types[value] for value in values}
    common = types.pop() if len(types) == 1 else FLOAT if FLOAT in types else INT64
    return [step.cast(value, common) for value in values]


def _binary(step: Step) -> str:
    return step.op(step.layer.type, *of_one_type(step, _operands(step)))


def _logical(step: Step) -> str:
    return step.op(step.layer.type, *(step.cast(x, BOOL) for x in _operands(step)))


def _pow(step: Step) -> str:
    settings = step.layer.operand_param
    operands = [step.x, settings.second] if settings.HasField("second") else _operands(step)
    return step.op("Pow", *operands)


def _mod(step: Step) -> str:
    a, b = of_one_type(step, _operands(step))
    if step.graph.types[a] != FLOAT:
        return step.op("Mod", a, b)
    # For reals, ONNX has only the remainder with the sign of the dividend.
    rest = step.op("Mod", a, b, fmod=1)
    has_other_sign = step.op("Less", step.op("Mul", rest, step.op("Sign", b)), 0)
    return step.op("Where", has_other_sign, step.op("Add", rest, b), rest)


def _where(step: Step) -> str:
    choices = of_one_type(step, step.bottoms[1:])
    kind = step.graph.types[choices[0]]
    # ONNX Runtime does not choose between bools.
    choices = [step.cast(x, UINT8 if kind == BOOL else kind) for x in choices]
    return step.cast(step.op("Where", step.cast(step.x, BOOL), *choices), kind)


def _gelu(step: Step) -> str:
    x = step.x
    if step.layer.gelu_param.approximate:
        cubic = step.op("Add", x, step.affine(step.op("Pow", x, 3), 0.044715))
        gate = step.op("Tanh", step.affine(cubic, math.sqrt(2 / math.pi)))
    else:
        gate = step.op("Erf", step.op("Div", x, math.sqrt(2)))
    return step.affine(step.op("Mul", x, step.affine(gate, 1, 1)), 0.5)


def _expm1(step: Step) -> str:
    """In a form that, unlike exp(x) - 1, keeps its digits near 0."""
    half = step.op("Tanh", step.affine(step.x, 0.5))
    return step.op("Mul", half, step.affine(step.op("Exp", step.x), 1, 1))


def _log1p(step: Step) -> str:
    """Near 0, where 1 + x would lose digits, it is 2 atanh(x / (x + 2))."""
    x = step.x
    near = step.affine(step.op("Atanh", step.op("Div", x, step.affine(x, 1, 2))), 2)
    far = step.op("Log", step.affine(x, 1, 1))
    return step.op("Where", step.op("Less", step.op("Abs", x), 0.5), near, far)


def _hard_sigmoid(step: Step) -> str:
    settings = step.layer.hard_sigmoid_param
    return step.op("HardSigmoid", step.x, alpha=settings.alpha, beta=settings.beta)


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(_UNARY, lambda step: step.op(step.layer.type, step.x)),
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(("And", "Or", "Xor", "Not"), _logical),
    "Cast": lambda step: step.cast(step.x, ELEMENT_TYPES[step.layer.cast_param.type]),
    "Expm1": _expm1,
    "FMod": lambda step: step.op("Mod", *of_one_type(step, _operands(step)), fmod=1),
    "GELU": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "Log1p": _log1p,
    "Mod": _mod,
    "Pow": _pow,
    "Where": _where,
}
