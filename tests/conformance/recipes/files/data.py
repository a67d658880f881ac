"""Images, databases and HDF5 data."""

import os

import h5py
import numpy as np
import PIL.Image

from ..recorder import add, input_layer, layer, recipe
from .common import GREY_LEVEL, unrecorded

# ---------------------------------------------------------------- images and databases


def write_images(c, count, size=None, mode="RGB", extension="png", smooth=False):
    """Write images/*.png and return (their names, the list file). Sizes vary if not given."""
    os.makedirs("images", exist_ok=True)
    names = []
    for i in range(count):
        h, w = size or c.sizes(2, 7, 14)
        pixels = c.rng.randint(0, 256, (h, w, 4))
        if smooth:
            pixels = np.indices((h, w, 4))
            pixels = (
                255 - c.int(2, 4) * pixels[0] - c.int(2, 4) * pixels[1] - 30 * ((pixels[2] + i) % 3)
            )
        picture = PIL.Image.fromarray(pixels.astype(np.uint8), "RGBA")
        picture = picture if mode == "RGBA" else picture.convert("RGB").convert(mode)
        names.append("%s%d.%s" % ("zyxw"[i % 4], i, extension))
        picture.save("images/" + names[-1], quality=95, subsampling=0)
    return ["images/" + n for n in names], "".join("%s %d\n" % (n, c.int(0, 999)) for n in names)


def expect_batches(c, text, passes, phase="TEST", tol=None):
    c.open_net(text, phase)
    for _ in range(passes):
        c.do("forward")
        for name in c.net.blobs:
            c.expect("data", name, **({"tol": tol} if tol and name == "data" else {}))


def database(
    c,
    backend="lmdb",
    transform="",
    flags=(),
    tops="data label",
    phase="TEST",
    data_param="",
    batch=3,
    count=7,
    size=lambda c: c.pick((7, 10), (10, 7), (9, 6), (6, 11)),
    tol=None,
    reopen=False,
    v1=False,
    **images,
):
    _, listing = write_images(c, count, size and size(c), **images)
    with open("list.txt", "w") as f:
        f.write(listing)
    c.tool("convert_imageset", "--backend=" + backend, *flags, "images/", "list.txt", "db")
    if (
        reopen or "mean_file" in transform + data_param
    ):  # reopening turns LevelDB's log into a table
        c.tool("compute_image_mean", "--backend=" + backend, "db", "mean.binaryproto")
        c.keep("mean.binaryproto")
    c.keep("db")
    options = 'data_param { source: "db" batch_size: %d %s %s }' % (
        batch,
        "backend: LMDB" * (backend == "lmdb"),
        data_param,
    )
    if transform:
        options += " transform_param { %s }" % transform
    text = layer("data", "Data", "", tops, options)
    if v1:
        text = text.replace("layer {", "layers {").replace('"Data"', "DATA")
    expect_batches(c, text, 3, phase, tol)


MEAN_VALUES = "mean_value: 104 mean_value: 117.5 mean_value: 123"
for backend in ("lmdb", "leveldb"):
    for name, options in dict(
        raw={},
        grey=dict(flags=["--gray"], mode="L"),
        encoded_png=dict(flags=["--encoded"]),
        mean_file_crop_scale=dict(
            transform='mean_file: "mean.binaryproto" crop_size: 5 scale: 0.0125'
        ),
        many_records=dict(
            count=300, batch=130, size=lambda c: (2, 3), reopen=True, tops="data label"
        ),
        big_records=dict(count=3, batch=2, size=lambda c: (61, 67), smooth=True),
    ).items():
        add("files/%s/%s" % (backend, name), database, backend, **options)
add("files/leveldb/compacted", database, "leveldb", reopen=True)
for name, options in dict(
    no_label=dict(tops="data"),
    batch_beyond_database=dict(count=2, batch=5),
    one_record=dict(count=1, batch=2),
    prefetch1=dict(data_param="prefetch: 1"),
    scale=dict(transform="scale: 0.00390625"),
    centre_crop=dict(transform="crop_size: 4"),
    mean_file=dict(transform='mean_file: "mean.binaryproto"'),
    mean_values=dict(transform=MEAN_VALUES + " scale: 0.5"),
    one_mean_value=dict(transform="mean_value: 128 crop_size: 5"),
    train_phase=dict(phase="TRAIN", transform='mean_file: "mean.binaryproto" scale: 0.1'),
    v1_transform_in_data_param=dict(
        v1=True, data_param='scale: 0.5 crop_size: 5 mean_file: "mean.binaryproto"'
    ),
    sizes_vary_batch1=dict(size=None, batch=1),
    sizes_vary_cropped=dict(size=None, transform="crop_size: 6"),
    encoded_crop_mean=dict(
        flags=["--encoded"], transform='crop_size: 5 mean_file: "mean.binaryproto"'
    ),
    encoded_sizes_vary_cropped=dict(
        flags=["--encoded"], size=None, transform="crop_size: 6 " + MEAN_VALUES
    ),
    encoded_grey=dict(flags=["--encoded", "--gray"], mode="L"),
    encoded_force_color=dict(
        flags=["--encoded", "--gray"], mode="L", transform="force_color: true"
    ),
    encoded_force_gray=dict(
        flags=["--encoded"], transform="force_gray: true", smooth=True, tol=GREY_LEVEL
    ),
    encoded_jpeg=dict(flags=["--encoded"], extension="jpg", smooth=True, tol=3 * GREY_LEVEL),
).items():
    add("files/lmdb/" + name, database, **options)


def float_database(c, backend, transform):
    """extract_features is the Caffe tool that writes Datum.float_data."""
    shape = (5, 3) + c.sizes(2, 5, 7)
    text = layer(
        "x",
        "DummyData",
        "",
        None,
        "dummy_data_param { shape { dim: %d dim: %d dim: %d dim: %d } }" % shape,
    )
    text += layer("features", "Bias", "x", None, "bias_param { axis: 0 num_axes: -1 }")

    def save():
        c.open_net(text, "TEST", "source.prototxt")
        c.draw_params()
        c.net_call("save", "source.caffemodel")

    unrecorded(c, save)
    c.tool(
        "extract_features", "source.caffemodel", "source.prototxt", "features", "db", "1", backend
    )
    c.keep("db")
    expect_batches(
        c,
        layer(
            "data",
            "Data",
            "",
            "data label",
            'data_param { source: "db" batch_size: 2 backend: %s } %s'
            % (backend.upper(), transform),
        ),
        4,
    )


for backend in ("lmdb", "leveldb"):
    add("files/%s/float_data" % backend, float_database, backend, "")
add(
    "files/lmdb/float_data_transformed",
    float_database,
    "lmdb",
    "transform_param { crop_size: 3 mean_value: 0.25 scale: 3 }",
)


def image_list(
    c,
    options="",
    transform="",
    batch=2,
    size=lambda c: c.pick((7, 10), (10, 7), (9, 6)),
    tol=None,
    rename=None,
    **images,
):
    names, listing = write_images(c, 5, size and size(c), **images)
    if "mean_file" in transform:
        with open("all.txt", "w") as f:
            f.write(listing)
        c.tool("convert_imageset", "images/", "all.txt", "db")
        c.tool("compute_image_mean", "db", "mean.binaryproto")
        c.keep("mean.binaryproto")
    if rename:
        os.rename(names[0], "images/" + rename)
        listing, names[0] = listing.replace(os.path.basename(names[0]), rename), "images/" + rename
    c.keep(*names)
    c.text("list.txt", listing)
    expect_batches(
        c,
        layer(
            "data",
            "ImageData",
            "",
            "data label",
            (
                'image_data_param { source: "list.txt" root_folder: "images/" batch_size: %d %s } '
                "transform_param { %s }" % (batch, options, transform)
            ),
        ),
        4,
        tol=tol,
    )


for name, options in dict(
    colour_is_bgr={},
    grey=dict(options="is_color: false", mode="L"),
    grey_as_colour=dict(mode="L"),
    alpha_is_dropped=dict(mode="RGBA"),
    palette=dict(mode="P"),
    space_in_name=dict(rename="a b 7.png"),
    colour_as_grey=dict(options="is_color: false", smooth=True, tol=GREY_LEVEL),
    crop_mean_values_scale=dict(transform="crop_size: 5 scale: 0.017 " + MEAN_VALUES),
    crop_mean_file=dict(transform='crop_size: 4 mean_file: "mean.binaryproto"'),
    sizes_vary_batch1=dict(size=None, batch=1),
    sizes_vary_cropped=dict(size=None, transform="crop_size: 6"),
    shrink=dict(size=None, options="new_height: 5 new_width: 6", tol=1.2 * GREY_LEVEL),
    enlarge=dict(options="new_height: 13 new_width: 11", batch=1, tol=1.2 * GREY_LEVEL),
    jpeg=dict(extension="jpg", smooth=True, tol=3 * GREY_LEVEL),
).items():
    add("files/ImageData/" + name, image_list, **options)


@recipe("files/WindowData/one_window_of_each_kind")
def _(c):
    # With a single foreground and a single background window the random choice has one outcome.
    names, _ = write_images(c, 1, (13, 15))
    c.keep(*names)
    boxes = [(c.int(0, 8), c.int(0, 6)) for _ in range(2)]
    c.text(
        "windows.txt",
        "# 0\n%s\n3\n13\n15\n2\n" % names[0]
        + "".join(
            "%d %s %d %d %d %d\n" % (c.int(1, 20), overlap, x, y, x + 5, y + 5)
            for overlap, (x, y) in zip((0.9, 0.1), boxes)
        ),
    )
    expect_batches(
        c,
        layer(
            "data",
            "WindowData",
            "",
            "data label",
            (
                'window_data_param { source: "windows.txt" batch_size: 4 fg_fraction: 0.25 } '
                "transform_param { crop_size: 6 %s }" % MEAN_VALUES
            ),
        ),
        2,
    )


# ---------------------------------------------------------------- HDF5 data


def hdf5_data(c, rows, batch, dtype="f4", tops="data label", **storage):
    shapes = dict(data=c.shape(3), label=(), extra=c.shape(1), volume=(2, 3, 2, 2))
    for i, count in enumerate(rows):
        with h5py.File("part%d.h5" % i, "w") as f:
            for name, shape in shapes.items():
                f.create_dataset(
                    name,
                    data=c.rng.uniform(0, 100, (count,) + shape).astype(dtype),
                    track_times=False,
                    **storage,
                )
        c.keep("part%d.h5" % i)
    c.text("list.txt", "".join("part%d.h5\n" % i for i in range(len(rows))))
    expect_batches(
        c,
        layer(
            "data",
            "HDF5Data",
            "",
            tops,
            'hdf5_data_param { source: "list.txt" batch_size: %d }' % batch,
        ),
        4,
    )


add("files/hdf5/one_file", hdf5_data, [7], 3)
add("files/hdf5/batches_span_files", hdf5_data, [4, 1, 2], 3)
add("files/hdf5/batch_beyond_file", hdf5_data, [2], 5)
add("files/hdf5/tops_choose_datasets", hdf5_data, [5], 2, tops="volume label extra")
add("files/hdf5/doubles", hdf5_data, [5], 2, "f8")
add("files/hdf5/bytes", hdf5_data, [5], 2, "u1")
add("files/hdf5/integers", hdf5_data, [5], 2, "i8")
add("files/hdf5/gzip_chunks", hdf5_data, [5], 2, compression="gzip", chunks=True)


def hdf5_output(c, recorded):
    shape = c.shape()

    def write():
        c.open_net(
            input_layer(x=shape, y=(shape[0], 2, 1, 1))
            + layer("out", "HDF5Output", "x y", "", 'hdf5_output_param { file_name: "out.h5" }'),
            file="writer.prototxt",
        )
        c.feed(x=c.uniform(shape), y=c.uniform((shape[0], 2, 1, 1)))
        c.do("forward")
        c.do("close")

    if recorded:
        write()
    else:
        unrecorded(c, write)
        c.keep("out.h5")
    c.text("list.txt", "out.h5\n")
    expect_batches(
        c,
        layer(
            "data",
            "HDF5Data",
            "",
            "data label",
            'hdf5_data_param { source: "list.txt" batch_size: 3 }',
        ),
        2,
    )


add("files/hdf5/written_by_hdf5output", hdf5_output, False)
add("files/hdf5/hdf5output_round_trip", hdf5_output, True)
