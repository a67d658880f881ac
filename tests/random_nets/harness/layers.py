"""Single layers with random settings. Each adds to `net` after the blob `x` and returns its top."""

import numpy as np

from .builder import flag


def convolution(net, x, outputs=None, same=False, kind="Convolution"):
    """With `same`, the top has the bottom's height and width."""
    if not x.is_image:
        return inner_product(net, x, outputs)
    rng = net.rng
    outputs = outputs or rng.choice([*net.widths, x.channels])
    groups = [g for g in range(1, outputs + 1) if outputs % g == 0 and x.channels % g == 0]
    group = rng.choice([1, 1, 1, groups[-1], rng.choice(groups)])
    while True:
        window = _Window(rng, same)
        shapes = [(shape[0], outputs, *window.extents(shape[2:], kind)) for shape in x.shapes]
        areas = [(top[2:], bottom[2:]) for top, bottom in zip(shapes, x.shapes)]
        if all(min(top) > 0 and max(top) <= max(40, *bottom) for top, bottom in areas):
            break
    bias = rng.random() < 0.7
    params = net.params((kind, outputs, x.channels, group, tuple(window.kernel), bias), 1 + bias)
    settings = f"num_output: {outputs} group: {group} {window.text()} bias_term: {flag(bias)}"
    return net.layer(kind, [x], shapes, f"{params} convolution_param {{ {settings} }}")


class _Window:
    def __init__(self, rng, same):
        self.kernel = [rng.choice([1, 3, 3, 3, 5] if same else [1, 1, 2, 3, 3, 3, 4, 5, 7])] * 2
        if rng.random() < 0.15:
            self.kernel[rng.randrange(2)] = rng.choice([1, 3, 5])
        self.dilation = rng.choice([1, 1, 1, 1, 2, 3])
        self.reach = [self.dilation * (size - 1) + 1 for size in self.kernel]
        self.stride, self.pad = [1, 1], [reach // 2 for reach in self.reach]
        if not same:
            self.stride = rng.choice([[1, 1], [1, 1], [2, 2], [2, 2], [3, 3], [1, 2], [2, 1]])
            any_pad = [rng.randint(0, max(reach - 1, 1)) for reach in self.reach]
            self.pad = rng.choice([self.pad, self.pad, [0, 0], any_pad])

    def extents(self, area, kind):
        axes = zip(area, self.reach, self.stride, self.pad)
        if kind == "Convolution":
            return [(n + 2 * pad - reach) // stride + 1 for n, reach, stride, pad in axes]
        return [stride * (n - 1) + reach - 2 * pad for n, reach, stride, pad in axes]

    def text(self):
        pairs = [("kernel", self.kernel), ("stride", self.stride), ("pad", self.pad)]
        fields = [f"{name}_h: {height} {name}_w: {width}" for name, (height, width) in pairs]
        return f"{' '.join(fields)} dilation: {self.dilation}"


def inner_product(net, x, outputs=None):
    if not x.has_fixed_sample_shape:
        x = global_pool(net, x)
    outputs = outputs or net.rng.choice(net.widths)
    bias, transpose = net.rng.random() < 0.8, net.rng.random() < 0.2
    params = net.params(("ip", outputs, x.shapes[0][1:], bias, transpose), 1 + bias)
    settings = f"num_output: {outputs} bias_term: {flag(bias)} transpose: {flag(transpose)}"
    shapes = [(shape[0], outputs) for shape in x.shapes]
    return net.layer("InnerProduct", [x], shapes, f"{params} inner_product_param {{ {settings} }}")


def global_pool(net, x):
    settings = f"pooling_param {{ pool: {net.rng.choice(['AVE', 'MAX'])} global_pooling: true }}"
    return net.layer("Pooling", [x], [(*shape[:2], 1, 1) for shape in x.shapes], settings)


def window_pool(net, x):
    rng = net.rng
    kernel = rng.choice([2, 2, 3, 3, 4])
    stride, pad = rng.randint(1, kernel), rng.choice([0, 0, kernel // 2])
    if min(min(shape[2:]) for shape in x.shapes) + 2 * pad < kernel:
        return global_pool(net, x)

    def extent(n):
        count = -((kernel - n - 2 * pad) // stride) + 1
        return count - (pad > 0 and (count - 1) * stride >= n + pad)

    shapes = [(*shape[:2], extent(shape[2]), extent(shape[3])) for shape in x.shapes]
    method = rng.choice(["MAX", "MAX", "AVE"])
    settings = f"pool: {method} kernel_size: {kernel} stride: {stride} pad: {pad}"
    return net.layer("Pooling", [x], shapes, f"pooling_param {{ {settings} }}")


def normalize(net, x):
    """BatchNorm and Scale, either, or neither."""
    rng = net.rng
    if net.has_fork_layers and x.is_image and rng.random() < 0.2:
        net.suits_peer = False
        return net.pointwise("BN", x, "bn_param { frozen: true }")
    if rng.random() < 0.6:
        statistics = "use_global_stats: true"
        if min(np.prod(shape) // shape[1] for shape in x.shapes) >= 8:
            statistics = rng.choice(["", "", "", statistics, "use_global_stats: false"])
        settings = f"batch_norm_param {{ eps: 0.01 moving_average_fraction: 0.9 {statistics} }}"
        x = net.pointwise("BatchNorm", x, settings)
    if rng.random() < 0.6:
        bias = rng.random() < 0.7
        # Caffe overwrites the factors' diff at batch 1, so sharing them would differ.
        single = any(shape[0] == 1 for shape in x.shapes)
        params = net.params(("scale", x.channels, bias, single and len(net.layers)), 1 + bias)
        x = net.pointwise("Scale", x, f"{params} scale_param {{ bias_term: {flag(bias)} }}")
    return x


def rectify(net, x):
    """A rectifier, mostly."""
    rng = net.rng
    if rng.random() < 0.25:
        return x
    if net.has_fork_layers and rng.random() < 0.3:
        net.suits_peer = False
        return net.pointwise(rng.choice(["ReLU6", "Swish", "Dropout"]), x)
    return net.pointwise("ReLU", x, rng.choice(["", "", "", "relu_param { negative_slope: 0.1 }"]))


def activation(net, x):
    kind = net.rng.choice(["TanH", "Sigmoid", "ELU", "PReLU", "Bias"])
    return net.pointwise(kind, x, reads_top=kind in ("TanH", "Sigmoid", "ELU"))


def odd_one(net, x):
    choices = [("Softmax", ""), ("Power", "power_param { scale: 0.5 shift: 1 }"), ("BNLL", "")]
    if x.is_image:
        choices.append(("LRN", "lrn_param { local_size: 3 alpha: 0.5 }"))
        choices.append(("LRN", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }"))
    kind, settings = net.rng.choice(choices)
    top = net.layer(kind, [x], x.shapes, settings)
    top.is_alias = True  # Nothing overwrites it.
    return top


def python(net, x):
    """As after a data layer, later layers are reshaped during each pass and not before it."""
    settings = 'python_param { module: "harness.python_layer" layer: "Halve" }'
    return net.layer("Python", [x], x.shapes, settings)


def concat(net, x):
    rng = net.rng
    axis = rng.choice([1, 1, 1, *range(1, len(x.shapes[0]))])

    def other_axes(blob):
        return [shape[:axis] + shape[axis + 1 :] for shape in blob.shapes]

    alike = [b for b in net.blobs if other_axes(b) == other_axes(x) and b.is_image == x.is_image]
    parts = [x] + [rng.choice(alike) for _ in range(rng.choice([1, 1, 2]))]
    shapes = [
        (*shape[:axis], sum(part.shapes[size][axis] for part in parts), *shape[axis + 1 :])
        for size, shape in enumerate(x.shapes)
    ]
    return net.layer("Concat", parts, shapes, f"concat_param {{ axis: {axis} }}")


def slice_channels(net, x):
    if x.channels > 1:
        cut = net.rng.randint(1, x.channels - 1)
        shapes = [x.with_channels(cut), x.with_channels(x.channels - cut)]
        net.two_tops("Slice", [x], shapes, f"slice_param {{ slice_point: {cut} }}")


def loss(net, x):
    rng, name = net.rng, net.new_name("loss")
    weight = f"loss_weight: {rng.choice([1, 1, 0.3, 2]):g}"
    choice = rng.random()
    if choice < 0.5:
        target = net.input(net.new_name("target"), x.shapes)
        size = max(np.prod(shape[1:]) for shape in x.shapes)
        net.add("EuclideanLoss", [x, target], [name], f"loss_weight: {rng.choice([1, 4]) / size:g}")
    elif choice < 0.8:
        x = inner_product(net, x, 3)
        label = net.input(net.new_name("label"), [shape[:1] for shape in x.shapes])
        net.add("SoftmaxWithLoss", [x, label], [name], weight)
    else:
        x = net.layer("TanH", [x], x.shapes)
        net.add("Reduction", [x], [name], weight + " reduction_param { operation: MEAN }")
