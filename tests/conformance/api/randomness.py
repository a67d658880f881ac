"""Randomness: its statistics, not its stream."""

import numpy as np

import caffe
from harness.player import write_file

from .common import SMALL, close, net_from, on_input, random, same_weights, solver_from, write_png


def test_random_seed_repeats():
    nets = []
    for seed in (7, 7, 8):
        caffe.set_random_seed(seed)
        nets.append(net_from(SMALL))
    assert same_weights(nets[0], nets[1]) and not same_weights(nets[0], nets[2])
    a, b = [solver_from("random_seed: 3").net for _ in range(2)]
    assert same_weights(a, b)


def filled(filler):
    """Weights of shape (120, 30, 3, 3): fan-in 270, fan-out 1080."""
    caffe.set_random_seed(1)
    net = net_from(
        on_input(
            (1, 30, 3, 3),
            'layer { name: "c" type: "Convolution" bottom: "x" top: "c" '
            f"convolution_param {{ num_output: 120 kernel_size: 3 "
            f"weight_filler {{ {filler} }} }} }}",
        )
    )
    assert not net.params["c"][1].data.any()
    return net.params["c"][0].data.astype(np.float64)


def test_filler_uniform_and_gaussian():
    w = filled('type: "uniform" min: -1 max: 3')
    assert -1 <= w.min() < -0.99 and 2.99 < w.max() <= 3 and abs(w.mean() - 1) < 0.05
    w = filled('type: "gaussian" mean: 2 std: 0.5')
    assert abs(w.mean() - 2) < 0.02 and abs(w.std() - 0.5) < 0.02
    assert abs((abs(w - 2) > 1).mean() - 0.0455) < 0.01


def test_filler_sparse_gaussian():
    assert abs((filled('type: "gaussian" sparse: 30') != 0).mean() - 30 / 120) < 0.02


def test_filler_xavier_and_msra():
    for norm, fan in (("", 270), ("variance_norm: FAN_OUT", 1080), ("variance_norm: AVERAGE", 675)):
        close(abs(filled('type: "xavier" ' + norm)).max(), np.sqrt(3 / fan), 0.005)
        close(filled('type: "msra" ' + norm).std(), np.sqrt(2 / fan), 0.03)


def test_filler_positive_unitball():
    w = filled('type: "positive_unitball"')
    assert w.min() >= 0 and w.std() > 0
    close(w.sum(axis=(1, 2, 3)), np.ones(120), 1e-4)


def test_dropout_in_training():
    caffe.set_random_seed(1)
    for top in ("y", "x"):
        net = net_from(
            on_input(
                (101, 199),
                f'layer {{ name: "d" type: "Dropout" bottom: "x" top: "{top}" '
                "dropout_param { dropout_ratio: 0.3 } }",
            )
        )
        x, dy = random(101, 199) + 2, random(101, 199)
        y = net.forward(x=x)[top].copy()
        kept = y != 0
        assert (
            abs(kept.mean() - 0.7) < 0.02 and abs((kept[:, 1:] & kept[:, :-1]).mean() - 0.49) < 0.03
        )
        close(y, x * kept / 0.7)
        close(net.backward(**{top: dy})["x"], dy * kept / 0.7)
        assert (
            abs((kept & (net.forward(x=x)[top] != 0)).mean() - 0.49) < 0.03
        )  # a new mask each pass


def test_dummy_data_redraws_random_fillers():
    net = net_from(
        'layer { name: "d" type: "DummyData" top: "y" '
        'dummy_data_param { shape { dim: 50 } data_filler { type: "gaussian" } } }'
    )
    assert not np.array_equal(net.forward()["y"].copy(), net.forward()["y"])


def image_batches(phase, count, options, transform=""):
    """A net over `count` list entries, all one 4x5 image whose values count upwards."""
    caffe.set_random_seed(1)
    pixels = np.arange(60).reshape(4, 5, 3)
    write_png("a.png", pixels)
    write_file("list.txt", "".join(f"a.png {i}\n" for i in range(count)))
    return pixels[:, :, ::-1].transpose(2, 0, 1), net_from(
        'layer { name: "d" type: "ImageData" top: "x" top: "label" '
        f'image_data_param {{ source: "list.txt" {options} }} '
        f"transform_param {{ {transform} }} }}",
        phase,
    )


def test_training_crops_cover_every_offset():
    image, net = image_batches(caffe.TRAIN, 1, "batch_size: 300", "crop_size: 3 mirror: true")
    possible = {
        image[:, y : y + 3, x : x + 3][:, :, ::way].astype(np.float32).tobytes()
        for y in range(2)
        for x in range(3)
        for way in (1, -1)
    }
    assert {crop.tobytes() for crop in net.forward()["x"]} == possible


def test_mirror_is_random_in_the_test_phase_too():
    image, net = image_batches(caffe.TEST, 1, "batch_size: 50", "mirror: true")
    assert {x.tobytes() for x in net.forward()["x"]} == {
        image[:, :, ::way].astype(np.float32).tobytes() for way in (1, -1)
    }


def test_shuffle_visits_everything_once_per_epoch():
    _, net = image_batches(caffe.TRAIN, 20, "batch_size: 20 shuffle: true")
    first, second = [net.forward()["label"].tolist() for _ in range(2)]
    assert sorted(first) == sorted(second) == list(range(20)) and sorted(first) != first != second
