"""What transform_param does to the pictures of Data and ImageData layers."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import caffe
from net_text import layer, net_of
from photos import photo, save

FILTERS = {"LINEAR": Image.Resampling.BILINEAR, "CUBIC": Image.Resampling.BICUBIC}
EVERYTHING = """crop_size: 24 mirror: true pad: 2 max_rotation_angle: 20 bgr2rgb: true
    random_aspect_ratio_param { min_area_ratio: 0.08 aspect_ratio_change: 0.75 }
    distort_param { hue_prob: 0.5 hue_delta: 9 } erase_param {} std_value: [1, 2, 3]
    mix_param { mixup_alpha: 0.8 cutmix_alpha: 1 }"""


def feed(transform, size=1, phase=caffe.TRAIN, images=""):
    given = f'image_data_param {{ source: "photos" batch_size: {size} {images} }}'
    text = layer("ImageData", "", "x label", f"{given} transform_param {{ {transform} }}")
    return net_of(text, phase=phase)


def pictures(transform, size=1, phase=caffe.TRAIN, images=""):
    """A batch, as height x width x RGB."""
    return (
        feed(f"bgr2rgb: true {transform}", size, phase, images)
        .forward()["x"]
        .transpose(0, 2, 3, 1)
        .copy()
    )


def save_coordinates(height=150, width=200):
    """Red is the column, and green the row."""
    rows, columns = np.mgrid[:height, :width]
    save("photos/a/1.png", np.uint8(np.dstack([columns, rows, rows * 0 + 255])))


def test_channels_have_their_own_mean_and_scale_in_rgb_order(anywhere):
    save("photos/a/1.png", pixels := photo(6, 10))
    found = pictures("mean_value: [120, 110, 100] std_value: [58, 57, 56] scale: 2")
    np.testing.assert_allclose(found[0], (pixels - [120, 110, 100]) * 2 / [58, 57, 56], rtol=1e-6)


@pytest.mark.parametrize("side", [17, 60, 131])
@pytest.mark.parametrize("mode", FILTERS)
def test_the_short_side_is_resized_as_by_pillow(mode, side):
    original = Image.open(save("photos/a/1.jpg", photo(60, 83)))
    expected = np.asarray(original.resize((side * 83 // 60, side), FILTERS[mode]))
    settings = f"short_side: {side} interp_mode: {mode}"
    np.testing.assert_allclose(pictures(settings)[0], expected, atol=1)
    top, left = (side - 16) // 2, (expected.shape[1] - 16) // 2
    (centre,) = pictures(f"{settings} crop_size: 16", phase=caffe.TEST)
    np.testing.assert_array_equal(centre, pictures(settings)[0, top : top + 16, left : left + 16])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_jpeg_is_decoded_small_to_nearly_the_same_pixels(orientation):
    tags = Image.Exif()
    tags[0x112] = orientation
    upright = ImageOps.exif_transpose(
        Image.open(save("photos/a/1.jpg", photo(401, 601), exif=tags))
    )
    size = tuple(24 * extent // 401 for extent in upright.size)
    errors = pictures("short_side: 24")[0] - upright.resize(size, FILTERS["LINEAR"])
    assert np.abs(errors).mean() < 1


def test_the_forks_spellings_of_the_short_side():
    save("photos/a/1.png", photo(20, 30))
    cubic = pictures("short_side: 12 interp_mode: CUBIC")
    intel = "random_resize_param { min_size: 10 max_size: 14 resize_param { interp_mode: CUBIC } }"
    np.testing.assert_array_equal(pictures(intel, phase=caffe.TEST), cubic)
    np.testing.assert_array_equal(pictures("interp_mode: CUBIC", images="short_side: 12"), cubic)
    net = feed(intel)
    assert {net.forward()["x"].shape[2] for _ in range(60)} == {10, 11, 12, 13, 14}


def test_random_resized_crops_cover_their_ranges():
    save_coordinates()
    settings = """crop_size: 32 random_aspect_ratio_param {
        min_area_ratio: 0.1 max_area_ratio: 0.5 aspect_ratio_change: 0.75 }"""
    crops = pictures(settings, 400)
    widths = (crops[:, 16, 30, 0] - crops[:, 16, 1, 0]) * 32 / 29
    heights = (crops[:, 30, 16, 1] - crops[:, 1, 16, 1]) * 32 / 29
    quantiles = [0, 0.25, 0.5, 0.75, 1]
    areas = np.quantile(widths * heights / (150 * 200), quantiles)
    np.testing.assert_allclose(areas, np.linspace(0.1, 0.5, 5), atol=0.03)
    aspects = np.quantile(np.log(widths / heights) / np.log(4 / 3), quantiles)
    np.testing.assert_allclose(aspects, np.linspace(-1, 1, 5), atol=0.15)
    assert crops[..., 0].min() < 4 < 195 < crops[..., 0].max()
    central = (
        Image.open("photos/a/1.png").crop((25, 0, 175, 150)).resize((32, 32), FILTERS["LINEAR"])
    )
    np.testing.assert_allclose(pictures(settings, phase=caffe.TEST)[0], central, atol=1)


def test_padding_is_the_mean_unless_it_is_given():
    save("photos/a/1.png", pixels := photo(3, 4))
    margins = ((2, 2), (2, 2), (0, 0))
    (found,) = pictures("pad: 2 mean_value: [1, 2, 3]")
    np.testing.assert_array_equal(found, np.pad(pixels - [1, 2, 3], margins))
    assert pictures("pad: 2 pad_value: [7, 8, 9]")[0, 0, 0].tolist() == [7, 8, 9]


def test_rotation_is_pillows_within_its_range():
    save_coordinates(60, 80)
    turned = pictures("max_rotation_angle: 30", 50)
    steps = (turned[:, 20:40, 60, :2] - turned[:, 20:40, 20, :2]).mean(axis=1)
    angles = np.degrees(np.arctan2(steps[:, 1], steps[:, 0]))
    assert -31 < angles.min() < -22
    assert 22 < angles.max() < 31
    expected = Image.open("photos/a/1.png").rotate(angles[0], FILTERS["LINEAR"])
    assert np.mean(np.abs(turned[0] - expected) <= 1) > 0.98
    (unturned,) = pictures("max_rotation_angle: 30", phase=caffe.TEST)
    np.testing.assert_array_equal(unturned, Image.open("photos/a/1.png"))


def test_erasing_leaves_one_rectangle_of_the_mean():
    save("photos/a/1.png", np.full((40, 40, 3), 200, np.uint8))
    settings = "mean_value: 9 erase_param { prob: 0.25 min_area_ratio: 0.1 max_area_ratio: 0.2 }"
    erased = [bare for bare in pictures(settings, 200)[..., 0] == 0 if bare.any()]
    assert 30 < len(erased) < 70
    for bare in erased:
        assert bare.sum() == bare.any(axis=0).sum() * bare.any(axis=1).sum()
        assert 0.09 < bare.mean() < 0.215
    assert pictures(settings, 20, caffe.TEST).all()


@pytest.mark.parametrize("alpha", ["mixup_alpha: 0.2", "mixup_alpha: 4", "cutmix_alpha: 1"])
def test_mixed_labels_say_how_much_of_each_picture_there_is(alpha):
    values = [0, 100, 250]
    for value in values:
        save(f"photos/{value}/1.png", np.full((16, 16, 3), value, np.uint8))
    found = feed(f"mix_param {{ {alpha} }}", 900).forward()
    np.testing.assert_allclose(found["label"].sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(found["x"].mean(axis=(1, 2, 3)), found["label"] @ values, atol=0.501)
    own = found["label"][np.arange(900), np.arange(900) % 3]
    if alpha.startswith("cutmix"):
        assert np.unique(found["x"]).tolist() == values
        assert own.min() < 0.4
    else:  # The moments of a Beta distribution.
        assert own.mean() == pytest.approx(0.5, abs=0.04)
        assert own.var() == pytest.approx(1 / (8 * float(alpha.split()[1]) + 4), rel=0.12)
    unmixed = feed(f"mix_param {{ {alpha} }}", 3, caffe.TEST).forward()
    np.testing.assert_array_equal(unmixed["label"], np.eye(3))


def test_a_sample_depends_only_on_the_seed_and_its_position():
    for i, size in enumerate([(40, 60), (700, 500), (90, 33), (600, 600), (500, 900)]):
        save(f"photos/{i % 2}/{i}.{'png' if i == 2 else 'jpg'}", photo(*size, seed=i))

    def stream(size, seed=3, images=""):
        caffe.set_random_seed(seed)
        net = feed(EVERYTHING, size, images=f"shuffle: true {images}")
        batches = [{k: v.tolist() for k, v in net.forward().items()} for _ in range(12 // size)]
        return [sample for tops in batches for sample in zip(*tops.values(), strict=True)]

    assert stream(12) == stream(1) == stream(3, images="cache_mb: 9") != stream(12, seed=4)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("short_side: 4 scale_factors: 2", "takes only one of"),
        ("short_side: 4 crop_size: 5", "1.png: crop_size 5 is larger"),
        ("short_side: 2000000000", "the limit is"),
        ("pad: 4000000000", "the limit is"),
        ("random_resize_param { min_size: 9 max_size: 8 }", "min_size <= max_size"),
        ("random_aspect_ratio_param {}", "needs a crop_size"),
        ("erase_param { max_area_ratio: 2 }", "erase_param needs"),
        ("std_value: [1, 2]", "2 std_value for 3 channels"),
        ("std_value: 0", "std_value is 0"),
        ("mix_param {}", "needs a mixup_alpha"),
    ],
)
def test_mistakes_are_explained(transform, message):
    save("photos/a/1.png", photo(8, 8))
    with pytest.raises(caffe.Error, match=message):
        feed(transform)
