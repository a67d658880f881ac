"""Every reader shows a picture the same way, and none takes a damaged one in silence."""

import os
import pathlib

import numpy as np
import pytest
from PIL import Image

import caffe
from checkout import TOOLS, command, run
from net_text import layer, net_of, source, write_file
from small_nets import assert_close

CONVERT = TOOLS / "convert_imageset"
# Flat blocks of 16 pixels, which JPEG keeps.
BLOCKS = np.kron(np.arange(18).reshape(2, 3, 3) * 9 + 40, np.ones((16, 16, 1))).astype(np.uint8)
# What each EXIF orientation shows of the stored pixels.
TURNS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


def list_of(files):
    return write_file("list.txt", "".join(f"{file} 0\n" for file in files))


def pictures_from(kind, settings, count):
    """As height x width x RGB."""
    net = net_of(layer(kind, "", "x label", settings))
    return [net.forward()["x"][0, ::-1].transpose(1, 2, 0).copy() for _ in range(count)]


def from_image_data(files, settings=""):
    settings = f'image_data_param {{ source: "{list_of(files)}" {settings} }}'
    return pictures_from("ImageData", settings, len(files))


def from_database(files, *flags):
    run(CONVERT, *flags, "./", list_of(files), "db")
    settings = 'data_param { source: "db" backend: LMDB batch_size: 1 }'
    return pictures_from("Data", settings, len(files))


READERS = {
    "ImageData": from_image_data,
    "database": from_database,
    "encoded_database": lambda files: from_database(files, "-encoded"),
    "load_image": lambda files: [255 * caffe.io.load_image(file) for file in files],
}


def save_turned(name, orientation):
    tags = Image.Exif()
    tags[0x112] = orientation
    Image.fromarray(BLOCKS).save(name, exif=tags, lossless=True, quality=100, subsampling=0)
    return name


@pytest.mark.parametrize("reader", READERS)
def test_pictures_are_upright(reader):
    cases = [(turn, kind) for kind in ("jpg", "png", "webp", "tif") for turn in TURNS]
    found = READERS[reader]([save_turned(f"{turn}.{kind}", turn) for turn, kind in cases])
    for (turn, kind), picture in zip(cases, found, strict=True):
        np.testing.assert_allclose(picture, TURNS[turn](BLOCKS), atol=2, err_msg=f"{turn}.{kind}")


@pytest.mark.parametrize("reader", READERS)
def test_alpha_leaves_the_colours_alone(reader):
    translucent = Image.fromarray(np.dstack([BLOCKS, np.full(BLOCKS.shape[:2], 100, np.uint8)]))
    files = ["alpha.png", "alpha.tif"]
    for file in files:
        translucent.save(file)
    for file, picture in zip(files, READERS[reader](files), strict=True):
        np.testing.assert_allclose(picture, BLOCKS, atol=2, err_msg=file)


def test_predict_sees_pictures_upright():
    Image.fromarray(TURNS[6](BLOCKS)).save("upright.png")
    filler = 'inner_product_param { num_output: 3 weight_filler { type: "gaussian" std: 0.001 } }'
    net_of(source("x", 1, 3, 4, 4) + layer("InnerProduct", "x", "y", filler)).save("w.caffemodel")
    printed = [
        command(
            "predict", "-model", "net.prototxt", "-weights", "w.caffemodel", file
        ).stdout.replace(file, "")
        for file in ("upright.png", save_turned("turned.webp", 6), save_turned("stored.png", 1))
    ]
    assert printed[0] == printed[1] != printed[2]


@pytest.mark.parametrize("reader", ["ImageData", "database", "load_image"])
def test_a_tiff_of_floats_keeps_its_values(reader):
    values = np.float32([[0.25, 0.501], [-3, 1234.5]])
    Image.fromarray(values).save("map.tif")
    assert_close(READERS[reader](["map.tif"])[0] / 255, np.dstack([values] * 3))


def test_floats_can_be_read_as_grey_and_resized():
    Image.fromarray(np.float32([[0.25, 0.75]])).save("map.tif")
    assert_close(caffe.io.load_image("map.tif", color=False), [[[0.25], [0.75]]])
    (found,) = from_image_data(["map.tif"], "is_color: false new_height: 1 new_width: 1")
    assert_close(found, [[[127.5]]])


def test_floats_are_not_encoded_as_bytes():
    Image.fromarray(np.float32([[0.25]])).save("map.tif")
    printed = run(CONVERT, "-encode_type", "png", "./", list_of(["map.tif"]), "db", status=1).stderr
    assert "map.tif: has floating-point pixels" in printed


def save_cut(name):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(name)
    os.truncate(name, os.path.getsize(name) * 2 // 3)
    return name


@pytest.mark.parametrize("flags", [[], ["-encoded"]], ids=["pixels", "encoded"])
@pytest.mark.parametrize(
    "name", ["gone.png", "cut.jpg", "cut.png", "cut.webp", "cut.tif", "cut.bmp"]
)
def test_a_missing_or_cut_picture_fails_a_conversion(name, flags):
    files = [save_turned("whole.png", 1), save_cut(name) if name.startswith("cut") else name]
    printed = run(CONVERT, *flags, "./", list_of(files), "db", status=1).stderr
    assert name in printed[printed.index("error: ") :]
    assert not list(pathlib.Path().glob("*db*"))


def test_skipping_can_be_asked_for():
    files = ["gone.png", save_cut("cut.jpg"), save_turned("whole.png", 1)]
    assert_close(from_database(files, "-skip_unreadable"), [BLOCKS] * 3)


@pytest.mark.parametrize("reader", ["ImageData", "load_image"])
def test_a_cut_jpeg_is_named(reader):
    with pytest.raises((caffe.Error, OSError), match=r"cut\.jpg"):
        READERS[reader]([save_cut("cut.jpg")])


def test_bytes_after_the_end_of_a_jpeg_do_no_harm():
    with open(save_turned("photo.jpg", 1), "ab") as file:
        file.write(b"a phone's trailer \xff")
    np.testing.assert_allclose(from_image_data(["photo.jpg"])[0], BLOCKS, atol=2)


@pytest.mark.parametrize("names", [("dark.pgm", "light.pgm"), ("scan 1.pgm", "7")])
def test_a_list_without_labels_gives_zeros(names):
    for name, value in zip(names, (10, 200), strict=True):
        write_file(name, b"P5 1 1 255\n" + bytes([value]))
    write_file("list.txt", "\r\n".join(names))
    run(CONVERT, "./", "list.txt", "db")
    for kind, settings in (
        ("ImageData", 'image_data_param { source: "list.txt" batch_size: 2 }'),
        ("Data", 'data_param { source: "db" backend: LMDB batch_size: 2 }'),
    ):
        found = net_of(layer(kind, "", "x label", settings)).forward()
        assert (found["x"][:, 0, 0, 0].tolist(), found["label"].tolist()) == ([10, 200], [0, 0])
