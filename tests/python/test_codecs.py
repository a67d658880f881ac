"""Pictures are decoded, resized and degraded to the pixels that Caffe got from OpenCV."""

import pathlib
import struct

import cv2
import numpy as np
import pytest
from PIL import Image

import caffe
from checkout import TOOLS, run
from net_text import layer, net_of, write_file
from photos import photo
from small_nets import BUILD

PHOTO = Image.fromarray(photo(37, 50))
WIDE = np.random.default_rng(0).integers(1 << 16, size=(37, 50, 3), dtype=np.uint16)


def seen(file, images="", transform="", phase=caffe.TEST):
    """As OpenCV would hold it."""
    listed = write_file("list.txt", f"{file} 0")
    settings = (
        f'image_data_param {{ source: "{listed}" {images} }} transform_param {{ {transform} }}'
    )
    net = net_of(layer("ImageData", "", "x label", settings), phase=phase)
    return net.forward()["x"][0].transpose(1, 2, 0).squeeze().copy()


def by_pillow(mode, **options):
    return lambda name: PHOTO.convert(mode).save(name, **options)


def by_opencv(pixels, *options):
    return lambda name: cv2.imwrite(name, pixels, options)


def bitmap(bits, compression, extra, pixels):
    """Four pixels wide and two high. `extra` is the palette or the masks."""
    colours = len(extra) // 4 if bits <= 8 else 0
    info = struct.pack("<3i2H6i", 40, 4, 2, 1, bits, compression, len(pixels), 0, 0, colours, 0)
    start = 54 + len(extra)
    whole = b"BM" + struct.pack("<3i", start + len(pixels), 0, start) + info + extra + pixels
    return lambda name: write_file(name, whole)


PALETTE = bytes([9, 8, 7, 0, 200, 0, 50, 0, 1, 250, 3, 0])
FILES = {
    "plain.jpg": by_pillow("RGB"),
    "full_colour.jpg": by_pillow("RGB", subsampling=0),
    "progressive.jpg": by_pillow("RGB", progressive=True),
    "grey.jpg": by_pillow("L"),
    "inks.jpg": by_pillow("CMYK"),
    **{f"{mode}.png": by_pillow(mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")},
    "see_through.png": by_pillow("P", transparency=3),
    "wide.png": by_opencv(WIDE),
    "lossy.webp": by_pillow("RGB"),
    "alpha.webp": by_pillow("RGBA", lossless=True),
    **{f"{mode}.tif": by_pillow(mode) for mode in ("RGB", "L", "P", "1", "CMYK")},
    "lzw.tif": by_pillow("RGB", compression="tiff_lzw", strip_size=1000),
    "jpeg.tif": by_pillow("YCbCr", compression="jpeg"),
    **{f"{mode}.bmp": by_pillow(mode) for mode in ("RGB", "RGBA", "L", "P", "1")},
    "runs8.bmp": bitmap(8, 1, PALETTE, bytes([4, 1, 0, 0, 0, 3, 2, 0, 1, 0, 1, 2, 0, 1])),
    "runs4.bmp": bitmap(4, 2, PALETTE, bytes([4, 0x12, 0, 0, 0, 4, 0x20, 0x11, 0, 1])),
    "565.bmp": bitmap(16, 3, struct.pack("<3i", 0xF800, 0x7E0, 0x1F), bytes(range(7, 240, 15))),
    "555.bmp": bitmap(16, 0, b"", bytes(range(7, 240, 15))),
    "binary.ppm": by_pillow("RGB"),
    "binary.pbm": by_pillow("1"),
    "wide.ppm": by_opencv(WIDE),
    "text.ppm": by_opencv(np.asarray(PHOTO), cv2.IMWRITE_PXM_BINARY, 0),
    "text.pgm": lambda name: write_file(name, "P2\n# a remark\n2 2\n15\n0 5\n10 15\n"),
    "text.pbm": lambda name: write_file(name, "P1\n3 2\n010\n1 1 0\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_decodes_as_in_opencv(name):
    FILES[name](name)
    np.testing.assert_array_equal(seen(name), cv2.imread(name))
    # OpenCV's own decoders weigh the colours with differing precision.
    exact = name.endswith(".png") or (name.endswith(".jpg") and name != "inks.jpg")
    grey = cv2.imread(name, cv2.IMREAD_GRAYSCALE)
    np.testing.assert_allclose(seen(name, "is_color: false"), grey, atol=0 if exact else 1)


@pytest.mark.skipif(not (BUILD / "lib/libcaffe_opencv.so").exists(), reason="needs USE_OPENCV")
@pytest.mark.parametrize("name", ["a.jp2", "a.ras", "a.pfm"])
def test_a_module_reads_the_rare_types(name):
    white = 255 if name == "a.pfm" else 1
    cv2.imwrite(name, np.float32(PHOTO) / white if white > 1 else np.asarray(PHOTO))
    np.testing.assert_allclose(
        seen(name), cv2.imread(name, cv2.IMREAD_UNCHANGED) * white, rtol=1e-6
    )


@pytest.mark.parametrize("grey", [[], ["-gray"]], ids=["colour", "grey"])
@pytest.mark.parametrize("kind", ["png", "webp", "tif", "bmp", "pnm", "jpg"])
def test_others_can_read_what_is_encoded(kind, grey):
    original = PHOTO.convert("L" if grey else "RGB")
    original.save(source := "a.png" if kind != "png" else "a.bmp")
    listed = write_file("list.txt", f"{source} 0")
    run(TOOLS / "convert_imageset", *grey, "-encode_type", kind, "./", listed, "db")
    # The one record lies whole in the database's file.
    stored = pathlib.Path("db/data.mdb").read_bytes()
    start = {"png": b"\x89PNG", "webp": b"RIFF", "tif": b"II*\0", "bmp": b"BM", "jpg": b"\xff\xd8"}
    first = stored.index(start.get(kind, b"P5\n" if grey else b"P6\n"))
    decoded = Image.open(write_file("stored", stored[first:])).convert(original.mode)
    if kind == "jpg":
        original.save("peer.jpg", quality=95)
        original = Image.open("peer.jpg")
    np.testing.assert_array_equal(decoded, original)


@pytest.mark.parametrize("size", [(11, 23), (74, 61), (20, 90), (37, 25), (1, 1)])
@pytest.mark.parametrize("mode", ["LINEAR", "NEAREST", "AREA", "CUBIC", "LANCZOS4"])
def test_resizing_is_opencvs(mode, size):
    cv2.imwrite("a.png", noise := (WIDE >> 8).astype(np.uint8))
    settings = f"resize_param {{ height: {size[0]} width: {size[1]} interp_mode: {mode} }}"
    expected = cv2.resize(noise, size[::-1], interpolation=getattr(cv2, f"INTER_{mode}")).squeeze()
    # OpenCV's code for other processors differs by as much from its own for this one.
    np.testing.assert_allclose(seen("a.png", "", settings), expected, atol=int(mode != "NEAREST"))


def test_bilinear_bytes_are_those_that_nets_were_trained_on():
    write_file("a.pgm", b"P5 3 2 255\n" + bytes([3, 250, 77, 140, 9, 201]))
    expected = cv2.resize(cv2.imread("a.pgm", cv2.IMREAD_GRAYSCALE), (7, 5))
    found = seen("a.pgm", "is_color: false new_height: 5 new_width: 7")
    np.testing.assert_array_equal(found, expected)


def on_luma(change):
    def changed(bgr):
        planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb)
        planes[..., 0] = change(planes[..., 0].copy())
        return cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR)

    return changed


# With the most that a byte may differ by: OpenCV blurs, and finds Lab, with short whole numbers.
NOISES = {
    "decolorize: true": (lambda a: np.dstack([cv2.cvtColor(a, cv2.COLOR_BGR2GRAY)] * 3), 0),
    "gauss_blur: true": (lambda a: cv2.GaussianBlur(a, (7, 7), 1.5), 1),
    "hist_eq: true": (on_luma(cv2.equalizeHist), 0),
    "clahe: true": (on_luma(lambda luma: cv2.createCLAHE(4).apply(luma)), 1),
    "jpeg: 30": (lambda a: cv2.imdecode(cv2.imencode(".jpg", a, [1, 30])[1], 1), 0),
    "erode: true": (
        lambda a: cv2.erode(a, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))),
        0,
    ),
    "inverse: true": (cv2.bitwise_not, 0),
    "convert_to_hsv: true": (lambda a: cv2.cvtColor(a, cv2.COLOR_BGR2HSV), 0),
    "convert_to_lab: true": (lambda a: cv2.cvtColor(a, cv2.COLOR_BGR2Lab), 2),
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_is_opencvs(noise):
    change, tolerance = NOISES[noise]
    for size in [(37, 50), (160, 240)]:
        cv2.imwrite("a.png", pixels := photo(*size))
        found = seen("a.png", "", f"noise_param {{ {noise} }}")
        np.testing.assert_allclose(found, change(pixels), atol=tolerance)


def test_hues_turn_as_in_opencv():
    cv2.imwrite("a.png", pixels := (WIDE >> 8).astype(np.uint8))
    planes = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
    turned = [
        cv2.cvtColor(
            np.dstack([np.uint8((planes[..., 0] + turn) % 180), planes[..., 1:]]), cv2.COLOR_HSV2BGR
        )
        for turn in np.arange(-40, 41)
    ]
    turns = set()
    for _ in range(12):
        found = seen("a.png", "", "distort_param { hue_prob: 1 hue_delta: 40 }", caffe.TRAIN)
        errors = np.abs(turned - found).max(axis=(1, 2, 3))
        assert errors.min() <= 1 or np.array_equal(found, pixels)
        turns.add(errors.argmin() - 40)
    assert min(turns) < 0 < max(turns)


def test_saturation_is_opencvs():
    cv2.imwrite("a.png", pixels := (WIDE >> 8).astype(np.uint8))
    settings = "distort_param { saturation_prob: 1 saturation_lower: 0.5 saturation_upper: 0.5 }"
    planes = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
    planes[..., 1] = np.round(planes[..., 1] / 2)
    expected = cv2.cvtColor(planes, cv2.COLOR_HSV2BGR)
    np.testing.assert_allclose(seen("a.png", "", settings, caffe.TRAIN), expected, atol=1)
