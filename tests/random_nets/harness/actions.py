"""What a script does to a Run. Each action draws the same numbers from `rng` in every variant."""

import contextlib
import os

import caffe

# Passes.


def _cut(run, rng):
    """The layers on the two sides of a random place in the net."""
    names = list(run.net._layer_names)
    index = rng.randrange(len(names) - 1)
    return names[index], names[index + 1]


def _start_gradients(run, rng):
    run.net.clear_param_diffs()
    run.seed_outputs(rng)


def forward(run, rng):
    run.feed(rng.random())
    run.net.forward()
    run.note_data()


def both(run, rng):
    run.feed(rng.random())
    run.net.forward()
    if rng.random() < 0.5:
        run.note_data()
    _start_gradients(run, rng)
    run.net.backward()
    run.note_diffs()
    run.note_data()


def forward_in_parts(run, rng):
    run.feed(rng.random())
    before, after = _cut(run, rng)
    run.net.forward(end=before)
    run.net.forward(start=after)
    run.note_data()
    if rng.random() < 0.5:
        _start_gradients(run, rng)
        run.net.backward()
        run.note_diffs()


def edit_and_resume(run, rng):
    run.feed(rng.random())
    before, after = _cut(run, rng)
    for name, view in sorted(run.net.forward(end=before).items()):
        if not name.startswith("label"):
            view *= 0.5
    run.net.forward(start=after)
    run.note_data()


def forward_again_from(run, rng):
    with run.keeping_all():
        forward(run, rng)
        write_param(run, rng)
        run.where += " again"
        run.net.forward(start=_cut(run, rng)[1])
        run.note_data()


def backward_in_parts(run, rng, edits=False):
    with run.keeping_all():
        run.feed(rng.random())
        before, after = _cut(run, rng)
        run.net.forward()
        _start_gradients(run, rng)
        run.net.backward(end=after)
        for name in run.net.bottom_names[after] if edits else ():
            run.net.blobs[name].diff[...] *= 0.5
        run.net.backward(start=before)
        run.note_diffs()
        run.note_data()


def edit_gradient(run, rng):
    backward_in_parts(run, rng, edits=run.case["forces_backward"])


def dream(run, rng):
    """Backward from the middle of the net, as DeepDream and Grad-CAM do."""
    net = run.net
    with run.keeping_all():
        both(run, rng)
        run.feed(rng.random())
        inner = [
            name
            for name in run.case["layers"]
            if "loss" not in name and not name.startswith(("reduction", "input"))
        ]
        layer = rng.choice(inner or [None])
        if not (layer and run.case["forces_backward"]):
            return
        net.forward(end=rng.choice([layer, None]))
        net.clear_param_diffs()
        for blob in net.blobs.values():
            if blob.data.ndim:
                blob.diff[...] = 0
        for name in net.top_names[layer]:
            net.blobs[name].diff[...] = net.blobs[name].data
        net.backward(start=layer)
        run.where += " from the middle"
        run.note_diffs()


def backward_twice(run, rng):
    with run.keeping_all():
        both(run, rng)
        run.where += " again"
        _start_gradients(run, rng)
        run.net.backward()
        # Caffe's Scale, in place, spoils its copy of the bottom in the first pass.
        if not (run.is_peer and '"Scale"' in run.case["net"]):
            run.note_diffs()


def accumulate(run, rng):
    """Two passes add up in the parameters' diffs, which are cleared through views."""
    for name, position in run.param_places():
        run.net.params[name][position].diff[...] = 0
    for _ in range(2):
        run.feed(rng.random())
        run.net.forward()
        run.seed_outputs(rng)
        run.net.backward()
    if not (run.is_peer and run.case["inputs"]["data"][run.size][0] == 1):
        run.note_diffs()


# Shapes.


def reshape(run, rng):
    run.held_blobs, run.held_inputs = {}, {}
    for _ in range(rng.choice([1, 1, 2])):
        run.size = rng.randrange(3)
        for name, shapes in run.case["inputs"].items():
            run.net.blobs[name].reshape(*shapes[run.size])
    if rng.random() < 0.5:
        run.net.reshape()
    forward(run, rng)


def refused_reshape(run, rng):
    """A pass that fails must leave the net usable. Caffe 1.0 would abort."""
    run.held_blobs, run.held_inputs = {}, {}
    shape = run.case["inputs"]["data"][run.size]
    if not run.is_peer:
        run.net.blobs["data"].reshape(shape[0] + 1, shape[1] + 1, *shape[2:])
        with contextlib.suppress(caffe.Error):
            run.net.reshape()
        run.net.blobs["data"].reshape(*shape)
    forward(run, rng)


# Views that outlast a pass.


def hold_param(run, rng):
    for name, position in run.param_places():
        if rng.random() < 0.5:
            run.held_params.append((name, position, run.net.params[name][position].data))


def write_held(run, rng):
    for name, position, view in run.held_params:
        run.note(f"held {name}[{position}].data", view)
        run.fill_param(view, name, position, rng.random())


def hold_blob(run, rng):
    name = rng.choice(run.case["blobs"])
    forward(run, rng)
    if run.is_kept(name):
        run.held_blobs[name] = run.net.blobs[name].data


def hold_input(run, rng):
    run.held_inputs = {name: run.net.blobs[name].data for name in run.case["inputs"]}


def drop_views(run, rng):
    run.held_params, run.held_blobs, run.held_inputs = [], {}, {}


# Weights.


def write_param(run, rng, net=None):
    if run.param_places():
        name, position = rng.choice(run.param_places())
        run.fill_param((net or run.net).params[name][position].data, name, position, rng.random())


def save(run, rng):
    if run.param_places():
        path = run.saved_weights = os.path.join(run.folder, rng.choice(["w.caffemodel", "w.h5"]))
        (run.net.save_hdf5 if path.endswith("h5") else run.net.save)(path)


def load(run, rng):
    if run.saved_weights:
        net = rng.choice([run.net, run.twin])
        (net.load_hdf5 if run.saved_weights.endswith("h5") else net.copy_from)(run.saved_weights)


def share(run, rng):
    run.twin.share_with(run.net)


def twin_forward(run, rng):
    run.feed(rng.random(), run.twin)
    run.twin.forward()
    run.note_twin()


def twin_write(run, rng):
    write_param(run, rng, run.twin)


# Settings, none of which may change a result.


def switch_mode(run, rng):
    if run.variant.get("device") is not None:
        run.on_device = not run.on_device
        run.apply_mode()


def set_threads(run, rng):
    if not run.is_peer:
        caffe.set_threads(rng.randint(1, 3))


def rekeep(run, rng):
    run.held_blobs = {}
    share_kept = run.variant.get("keep")
    if share_kept is not None:
        run.kept = [name for name in run.case["blobs"] if rng.random() < share_kept]
        run.apply_kept()


def add_callback(run, rng):
    if not run.is_peer:
        run.net.after_forward(lambda layer: None)


# The solver.


def step(run, rng):
    run.feed(rng.random())
    for name in run.net.outputs:
        if not name.startswith("loss"):
            run.net.blobs[name].diff[...] = 0
    run.solver.step(rng.randint(1, 3))
    run.note_data()
    if rng.random() < 0.5:
        run.note_params()


def snapshot(run, rng):
    if run.param_places():
        run.solver.snapshot()
        suffix = ".h5" if "HDF5" in run.case["solver"] else ""
        run.saved_state = f"{run.folder}/s_iter_{run.solver.iter}.solverstate{suffix}"


def restore(run, rng):
    if run.saved_state:
        run.solver.restore(run.saved_state)
