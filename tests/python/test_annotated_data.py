"""convert_annoset, and the AnnotatedData layer."""

import json
import pathlib
import shutil

import lmdb
import numpy as np
import pytest
from PIL import Image

import caffe
from caffe.proto import caffe_pb2
from checkout import ROOT, TOOLS, command, run

WIDTH, HEIGHT = 80, 40
# The class, the corners in pixels, and whether it is difficult.
OBJECTS = [(2, (8, 4, 32, 20), 0), (1, (48, 10, 72, 36), 1), (2, (4, 26, 20, 38), 0)]
NAMES = {1: "cat", 2: "R&D dog"}
MAP = "-label_map_file map"


def write(name, text):
    pathlib.Path(name).write_text(text)


@pytest.fixture(autouse=True)
def _picture(_clean_start):
    """Each object is bright in the BGR channel of its class."""
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    for label, (left, top, right, bottom), _ in OBJECTS:
        pixels[top:bottom, left:right, label] = 200
    Image.fromarray(pixels[..., ::-1]).save("my picture.png")
    write("map", "".join(f"item {{ name: '{name}' label: {i} }}" for i, name in NAMES.items()))


def voc(width=WIDTH, height=HEIGHT):
    text = f"<annotation><size><width>{width}</width><height>{height}</height></size>\n"
    for label, corners, difficult in OBJECTS:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        box = "".join(f"<{tag}> {value * width / WIDTH} </{tag}>" for tag, value in tags)
        text += f"""<object><part><name>ear</name><bndbox/></part>
            <name>{NAMES[label].replace("&", "&amp;")}</name><bndbox>{box}</bndbox>
            <difficult>{difficult}</difficult></object>\n"""
    return text + "</annotation>"


def coco_objects(first_id):
    return [
        {"image_id": 5, "category_id": first_id + label - 1, "bbox": [x, y, r - x, b - y]}
        | {"iscrowd": crowd, "segmentation": {"counts": [1, 2]} if crowd else [[1.5, 2]]}
        for label, (x, y, r, b), crowd in OBJECTS
    ]


IMAGE = {"id": 5, "file_name": "my picture.png", "width": WIDTH, "height": HEIGHT}
CATEGORIES = [{"id": 10 + label, "name": name} for label, name in NAMES.items()]
COCO = json.dumps({"images": [IMAGE], "annotations": coco_objects(11), "categories": CATEGORIES})
FORK = json.dumps({"image": IMAGE, "annotation": coco_objects(1)})
CORNERS = "".join(f"{label} {x} {y} {r} {b}\n" for label, (x, y, r, b), _ in OBJECTS)
YOLO = "".join(
    f"{label - 1} {(x + r) / 160} {(y + b) / 80}\t{(r - x) / 80} {(b - y) / 40}\r\n"
    for label, (x, y, r, b), _ in OBJECTS
)


def convert(name, contents, flags, status=0):
    if contents is not None:
        pathlib.Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    write("list", f"my picture.png {name}\n")
    return run(TOOLS / "convert_annoset", *flags.split(), "./", "list", "db", status=status).stderr


def batches(transform="", annotated="", size=1, more="", phase=caffe.TRAIN):
    write(
        "net",
        f"""layer {{ name: 'data' type: 'AnnotatedData' top: ['data', 'label']
            data_param {{ source: 'db' backend: LMDB batch_size: {size} {more} }}
            transform_param {{ {transform} }} annotated_data_param {{ {annotated} }} }}""",
    )
    net = caffe.Net("net", phase)
    while True:
        net.forward()
        yield net.blobs["data"].data.copy(), net.blobs["label"].data.copy()


def expected_rows(keeps_difficult=True):
    rows = [
        [0, OBJECTS[i][0], instance, *np.divide(OBJECTS[i][1], [WIDTH, HEIGHT] * 2), OBJECTS[i][2]]
        for i, instance in ((0, 0), (2, 1), (1, 0))
    ]
    return np.array([[rows]]) * [*[1] * 7, keeps_difficult]


@pytest.mark.parametrize(
    ("name", "contents", "flags"),
    [
        ("a b.xml", voc(), MAP),
        ("a.xml", voc().encode("utf-16"), f"{MAP} -encoded"),
        ("a.xml", "\ufeff" + voc(2 * WIDTH, 2 * HEIGHT), f"{MAP} -min_dim 20"),
        ("a.json", COCO, MAP),
        ("a.json", FORK, "-anno_type detection -label_type json"),
        ("a.txt", CORNERS, "-label_type txt"),
        ("a.txt", "\ufeff" + YOLO, f"-label_type yolo {MAP} -resize_height 9 -resize_width 9"),
    ],
    ids=["voc", "utf-16", "rescaled", "coco", "fork", "corners", "yolo"],
)
def test_every_format_gives_the_same_boxes(name, contents, flags):
    convert(name, contents, flags)
    images, rows = next(batches())
    np.testing.assert_allclose(rows, expected_rows(name != "a.txt"), atol=1e-6)
    size = (20, 40) if "min_dim" in flags else (9, 9) if "resize" in flags else (HEIGHT, WIDTH)
    assert images.shape == (1, 3, *size)


def test_a_coco_file_is_a_list():
    write("set.json", COCO)
    run(TOOLS / "convert_annoset", *MAP.split(), "./", "set.json", "db")
    with lmdb.open("db", readonly=True) as database, database.begin() as transaction:
        ((key, value),) = transaction.cursor()
    record = caffe_pb2.AnnotatedDatum.FromString(value)
    assert (key, record.datum.label) == (b"00000000_my picture.png", -1)
    assert [group.group_label for group in record.annotation_group] == [2, 1]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.xml", None, "No such file"),
        ("a.xml", voc()[:-5], "is not XML"),
        ("a.xml", voc().replace("cat", "cot"), 'object 2: the class "cot" is not in map'),
        ("a.xml", voc().replace("48.0", "48,0"), '<xmin> is "48,0"'),
        ("a.xml", voc().replace("48.0", "75"), "ends before it begins"),
        ("a.xml", voc(HEIGHT, WIDTH), "is for a picture 40 wide and 80 high"),
        ("a.json", COCO[:-9], "is not JSON"),
        ("a.json", COCO.replace('"image_id": 5', '"image_id": 6'), "annotations[0]: image_id is 6"),
        ("a.json", COCO.replace("[8, 4,", "[4,"), "bbox is missing"),
        ("a.json", COCO.replace("[8, 4,", "[800, 4,"), "outside the picture"),
        ("a.json", '{"shapes": []}', 'neither "images"'),
        ("a.txt", CORNERS, "four shares"),
        ("a.txt", "0 .5 .5 .1 .1\n0 .5 .5 .1\n", "a.txt:2: has 4 words"),
        ("a.txt", "2 .5 .5 .1 .1", "the label 3 is not in map"),
    ],
    ids=range(14),
)
def test_a_bad_annotation_is_an_error_with_its_file(name, contents, message):
    kind = "-label_type yolo" if name == "a.txt" else ""
    error = convert(name, contents, f"{MAP} {kind} -skip_unreadable", status=1).split("error: ")[1]
    assert error.startswith(f"./{name}")
    assert message in error
    assert not pathlib.Path("db").exists()


def test_a_picture_without_objects_gives_a_row_of_none():
    convert("a.txt", "", "-label_type yolo")
    assert next(batches(size=2))[1].tolist() == [[[[-1] * 8]]]


def test_records_of_classes_give_labels():
    write("list", "my picture.png 7\n")
    run(TOOLS / "convert_annoset", "./", "list", "db")
    assert next(batches(size=2))[1].tolist() == [7, 7]


def test_a_database_of_plain_datums_is_refused():
    write("list", "my picture.png 7\n")
    run(TOOLS / "convert_imageset", "./", "list", "db")
    with pytest.raises(Exception, match="is not an AnnotatedDatum"):
        next(batches())


def test_the_stored_database_opens():
    shutil.copytree(ROOT / "tests/reliability/stored/annotated_lmdb", "db")
    images, rows = next(batches())
    np.testing.assert_allclose(rows, expected_rows(), atol=1e-6)
    assert images[0, :, 12, 50].tolist() == [0, 200, 0]


WINDOWS = """batch_sampler { max_sample: 1 }
    batch_sampler { sampler { min_scale: 0.3 min_aspect_ratio: 0.5 max_aspect_ratio: 2 }
                    sample_constraint { min_jaccard_overlap: 0.1 } max_sample: 3 }"""
GEOMETRY = """expand_param { prob: 0.5 max_expand_ratio: 2 } mirror: true crop_h: 88 crop_w: 80
    resize_param { height: 96 width: 96
                   interp_mode: [LINEAR, AREA, NEAREST, CUBIC, LANCZOS4] %s }"""
COLOURS = """distort_param { brightness_prob: 0.5 brightness_delta: 32 hue_prob: 0.5 hue_delta: 18
    contrast_prob: 0.5 contrast_lower: 0.5 contrast_upper: 1.5 random_order_prob: 0.5 }
    noise_param { prob: 0.5 saltpepper: true saltpepper_param { fraction: 0.1 value: 255 } }"""


class TestAugmentation:
    @pytest.fixture(autouse=True)
    def _database(self, _picture):
        convert("a.xml", voc(), MAP)

    @pytest.mark.usefixtures("anywhere")
    @pytest.mark.parametrize("mode", ["WARP", "FIT_LARGE_SIZE_AND_PAD"])
    def test_boxes_follow_their_objects(self, mode):
        images, rows = next(batches(GEOMETRY % f"resize_mode: {mode}", WINDOWS, size=40))
        drawn = np.zeros(images.shape, bool)
        near = np.zeros(images.shape, bool)
        for image, label, _, *box, _ in rows[0, 0]:
            x, y, r, b = np.round(np.multiply(box, [80, 88] * 2)).astype(int)
            drawn[int(image), int(label), y + 3 : max(b - 3, 0), x + 3 : max(r - 3, 0)] = True
            near[int(image), int(label), max(y - 3, 0) : b + 3, max(x - 3, 0) : r + 3] = True
        assert len(np.unique(rows[0, 0, :, 3:7], axis=0)) > 40
        assert (images[drawn] > 100).all()
        assert (images[~near] < 100).all()

    def test_a_sample_depends_only_on_the_seed_and_its_position(self):
        def first_six(size, seed):
            caffe.set_random_seed(seed)
            stream = batches(GEOMETRY % "" + COLOURS, WINDOWS, size, f"prefetch: {size}")
            images, rows = zip(*(next(stream) for _ in range(6 // size)), strict=True)
            boxes = np.concatenate(rows, axis=2)[0, 0]
            return np.concatenate(images).tolist(), boxes[boxes[:, 0] >= 0, 1:].tolist()

        assert first_six(2, seed=3) == first_six(6, seed=3) != first_six(6, seed=4)

    def test_every_kind_of_constraint_counts(self):
        sampler = """batch_sampler { sampler { min_scale: 0.7 max_scale: 0.7 } max_sample: 1
            max_trials: 999 sample_constraint { min_jaccard_overlap: 0.01 min_object_coverage: 1
                                                min_sample_coverage: 0.35 } }"""
        _, rows = next(batches(annotated=sampler, size=20))
        cats = rows[0, 0, rows[0, 0, :, 1] == 1]
        assert len(cats) == 20
        np.testing.assert_allclose(cats[:, 5] - cats[:, 3], 24 / 56, atol=0.02)

    @pytest.mark.parametrize(
        ("constraint", "classes"),
        [
            ("", [2, 1]),
            ("emit_constraint {}", []),
            ("emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.2 }", [2, 1]),
            ("emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.4 }", []),
        ],
    )
    def test_emit_constraint(self, constraint, classes):
        """The crop holds a third of two objects."""
        _, rows = next(batches(f"crop_h: 40 crop_w: 32 {constraint}", phase=caffe.TEST))
        assert [label for label in rows[0, 0, :, 1] if label > 0] == classes

    def test_the_canvas_has_the_mean(self):
        expand = "expand_param { max_expand_ratio: 3 } mean_value: [10, 20, 30]"
        images, _ = next(batches(expand))
        assert images[0, 0].size > WIDTH * HEIGHT == np.count_nonzero(images[0, 0])

    def test_the_hue_wraps_round(self):
        images, _ = next(batches("distort_param { hue_prob: 1 hue_delta: 18 }", size=30))
        blue, green, red = images[:, :, 10, 20].T
        assert (red == 200).all()
        assert blue.max() > 50 < green.max()

    @pytest.mark.parametrize(
        "effect",
        ["decolorize", "gauss_blur", "hist_eq", "clahe", "jpeg", "erode", "posterize", "inverse"],
    )
    def test_noise_changes_some_pictures(self, effect):
        plain, _ = next(batches())
        noise = f"noise_param {{ prob: 0.5 {effect}: {20 if effect == 'jpeg' else 'true'} }}"
        images, _ = next(batches(noise, size=12))
        assert {np.array_equal(image, plain[0]) for image in images} == {False, True}

    def test_small_sides_are_fitted(self):
        images, _ = next(
            batches("resize_param { resize_mode: FIT_SMALL_SIZE height: 10 width: 10 }")
        )
        assert images.shape == (1, 3, 10, 20)

    def test_a_class_outside_the_label_map_is_an_error(self):
        write("map", "item { name: 'cat' label: 1 }")
        with pytest.raises(Exception, match=r"my picture.png.*the label 2 is not in map"):
            next(batches(annotated="label_map_file: 'map'"))


def test_other_data_layers_refuse_augmentation():
    settings = "data_param { batch_size: 1 } transform_param { expand_param { prob: 1 } }"
    write("net", f"layer {{ type: 'Data' top: 'x' {settings} }}")
    with pytest.raises(Exception, match="Only an AnnotatedData"):
        caffe.Net("net", caffe.TRAIN)


def test_a_summary_needs_no_database():
    assert "16x3x64x64" in command(
        "summary", "-model", ROOT / "examples/ssd/train_test.prototxt", "-phase", "TRAIN"
    ).stdout.replace(" ", "")
