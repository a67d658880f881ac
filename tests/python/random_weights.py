"""Random weights under which a deep net's values neither vanish nor saturate."""

import numpy as np

LINEAR_TYPES = {
    "Convolution",
    "ConvolutionDepthwise",
    "Deconvolution",
    "DepthwiseConvolution",
    "InnerProduct",
}

# Large blobs repeat a run of these. Its length is a prime, so no two filters are alike.
_POOL = np.random.default_rng(0).uniform(-1, 1, 1_000_020).astype(np.float32)

# The parameters that are factors or variances.
_FACTORS = {"BatchNorm": (1, 2), "BN": (0, 3), "Normalize": (0,), "Scale": (0,)}


def randomize(net):
    """Gives a net parameters that keep its values near 1, much faster than fillers would."""
    random = np.random.default_rng(0)
    noise = random.uniform(-1, 1, 100_003).astype(np.float32)
    for layer in net.layers:
        for index, blob in enumerate(layer.blobs):
            values = np.resize(np.roll(noise, random.integers(noise.size)), tuple(blob.shape))
            if layer.type == "BN" or values.ndim < 2:
                is_factor = index in _FACTORS.get(layer.type, ())
                blob.data[...] = 0.1 * values + is_factor
            else:
                blob.data[...] = values * np.float32(np.sqrt(3 / values[0].size))


def _draw(random, shape):
    start = random.integers(len(_POOL) // 2)
    return np.resize(_POOL[start : start + 500_009], shape)


def _fill(layer, random):
    for index, param in enumerate(layer.blobs):
        values = _draw(random, param.shape)
        if layer.type in LINEAR_TYPES or layer.type == "LSTM":
            values *= (param.count / param.shape[0]) ** -0.5 if values.ndim > 1 else 0.1
        else:
            is_offset = (layer.type, index) in {
                ("BatchNorm", 0),
                ("Scale", 1),
                ("BN", 1),
                ("BN", 2),
            }
            values = 0.2 * values + (0 if is_offset else 1)
        param.data[...] = values


def randomize_for(net, inputs):
    """Fills every parameter, so that each linear layer's top has a spread of 1 on `inputs`."""
    random = np.random.default_rng(1)
    for name, values in inputs.items():
        net.blobs[name].data[...] = values
    for position, (name, layer) in enumerate(zip(net._layer_names, net.layers, strict=True)):
        _fill(layer, random)
        net._forward(position, position)
        if layer.type in LINEAR_TYPES:
            top = net.blobs[net.top_names[name][0]]
            spread = top.data.std()
            for blob in (top, *layer.blobs):
                blob.data[...] /= spread
