"""From a seed to a case: a net, perhaps a solver, and a script of actions. A case is plain data."""

import random

from . import blocks, layers
from .builder import NetBuilder

WIDTHS = (
    [[1, 2, 3, 4, 5, 7]] * 3
    + [[3, 4, 6, 8, 9, 12]] * 3
    + [[8, 16, 17, 24, 32, 33]] * 2
    + [[3, 48, 65]]
)

# Each with how often it is chosen.
BLOCKS = {
    blocks.unit: 5,
    blocks.residual: 3,
    blocks.branches: 3,
    blocks.tail: 2,
    blocks.pool: 2,
    blocks.eltwise: 1,
    layers.concat: 1,
    layers.slice_channels: 1,
    blocks.deconvolution: 1,
    layers.activation: 1,
    blocks.dense: 1,
    blocks.gate: 1,
    layers.odd_one: 1,
    blocks.strided_residual: 1,
    blocks.pair: 1,
    layers.python: 1,
    blocks.volume: 1,
}
ACTIONS = {
    "forward": 4,
    "both": 4,
    "reshape": 3,
    "write_param": 2,
    "hold_param": 1,
    "write_held": 2,
    "drop_views": 1,
    "hold_blob": 1,
    "hold_input": 1,
    "forward_in_parts": 1,
    "backward_in_parts": 1,
    "edit_and_resume": 1,
    "save": 1,
    "load": 1,
    "share": 1,
    "twin_forward": 2,
    "twin_write": 1,
    "switch_mode": 2,
    "rekeep": 1,
    "dream": 1,
    "backward_twice": 1,
    "edit_gradient": 1,
    "forward_again_from": 1,
    "refused_reshape": 1,
    "set_threads": 1,
    "accumulate": 1,
}
SOLVER_ACTIONS = {"step": 8, "snapshot": 2, "restore": 2}

UPDATE_RULES = [
    'type: "SGD" momentum: 0.9',
    'type: "Nesterov" momentum: 0.5',
    'type: "Adam" momentum: 0.9 delta: 0.1',
    'type: "AdaGrad" delta: 0.5',
]


def make_case(seed):
    rng = random.Random(seed)
    has_solver = rng.random() < 0.3
    net = _draw_layers(rng)
    forces_backward = rng.random() < (0.15 if has_solver else 0.6)
    for blob in list(net.blobs):
        if (blob.readers == 0 and (rng.random() < 0.7 or has_solver)) or rng.random() < 0.04:
            layers.loss(net, blob)
    script = _draw_script(rng, has_solver)
    solver = _draw_solver(rng, net)
    return {
        "seed": seed,
        "net": "force_backward: true\n" * forces_backward + "\n".join(net.layers) + "\n",
        "forces_backward": forces_backward,
        "inputs": net.inputs,
        "layers": net.layer_names,
        "blobs": [blob.name for blob in net.blobs],
        "suits_peer": net.suits_peer,
        "flattened": net.flattened,
        "solver": solver if has_solver else None,
        "phases": [rng.randrange(2), rng.randrange(2)],
        "script": [(action, rng.randrange(1 << 30)) for action in script],
    }


def _repeated(counts):
    return [item for item, count in counts.items() for _ in range(count)]


def _draw_input_sizes(rng, widths):
    side = 44 if rng.random() < 0.05 else 15  # The larger size is enough for several threads.
    batch, height, width = rng.choice([1, 2, 2, 3, 4]), rng.randint(4, side), rng.randint(4, side)
    channels, same_area = rng.choice(widths), rng.random() < 0.4
    sizes = [(batch, channels, height, width)]
    for _ in range(2):
        area = (rng.randint(4, side), rng.randint(4, side))
        area = (height, width) if same_area else rng.choice([area, area, (width, height)])
        sizes.append((rng.choice([1, 2, 3, 5]), channels, *area))
    return sizes


def _draw_layers(rng):
    net = NetBuilder(rng, rng.choice(WIDTHS), has_fork_layers=rng.random() < 0.25)
    sizes = _draw_input_sizes(rng, net.widths)
    net.blobs.append(net.input("data", sizes))
    if rng.random() < 0.2:
        net.blobs.append(net.input("other", sizes))
    if rng.random() < 0.35:
        layers.python(net, net.blobs[0])
    menu = _repeated({**BLOCKS, blocks.fork_layer: 3 * net.has_fork_layers})
    for _ in range(rng.randint(1, 7)):
        rng.choice(menu)(net, net.blobs[-1] if rng.random() < 0.65 else rng.choice(net.blobs))
    if len(net.layers) == len(net.inputs):
        blocks.unit(net, net.blobs[0])
    return net


def _draw_script(rng, has_solver):
    menu = _repeated(ACTIONS) + _repeated(SOLVER_ACTIONS) * has_solver
    if rng.random() < 0.1:
        menu.append("add_callback")
    script = [rng.choice(menu) for _ in range(rng.choice([0, 4, 8, 14]))]
    return script + (["step", "twin_forward"] if has_solver else ["both", "forward"])


def _draw_solver(rng, net):
    rule = rng.choice(UPDATE_RULES)
    iter_size = 1 if any(shape[0] == 1 for shape in net.inputs["data"]) else rng.choice([1, 2])
    extra = rng.choice(["", "clip_gradients: 1", "display: 2 debug_info: true"])
    snapshots = rng.choice(["BINARYPROTO", "HDF5"])
    return (
        f'{rule} base_lr: 0.02 lr_policy: "fixed" weight_decay: 0.01 iter_size: {iter_size} '
        f"{extra} test_iter: 1 test_interval: 2 snapshot_format: {snapshots} solver_mode: CPU"
    )
