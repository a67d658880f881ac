"""Folders of classes, pictures with masks, and data layers in pairs."""

import os
import pathlib
import shutil

import numpy as np
import pytest
from PIL import Image

import caffe
from checkout import TOOLS, command, run
from net_text import layer, net_of, write_file
from photos import photo, save


def flat(value, height=4, width=4):
    return np.full((height, width, 3), value, np.uint8)


def folder_layer(source="photos", images="", size=1, rest=""):
    settings = f'image_data_param {{ source: "{source}" batch_size: {size} {images} }} {rest}'
    return layer("ImageData", "", "x label", settings)


def one_pass(text, count, phase=caffe.TEST):
    """The first value and the label of so many flat pictures."""
    net = net_of(text, phase=phase)
    return [
        (int((tops := net.forward())["x"].flat[0]), int(tops["label"][0])) for _ in range(count)
    ]


class TestClassFolders:
    def test_folders_are_read_as_people_keep_them(self):
        save("photos/dog/b.PNG", flat(30, 9, 5))
        save("photos/dog/a café.JPeG", flat(20), format="jpeg")
        save("photos/dog/more/c.bmp", Image.fromarray(flat(40)).convert("L"))
        save("photos/Zebra/misnamed.jpg", flat(10), format="png")
        for stray in ("dog/._b.PNG", "dog/Thumbs.db", "dog/notes.txt", "README", "cover.jpg"):
            write_file(f"photos/{stray}", "no picture")
        save("photos/.ipynb_checkpoints/a.png", flat(1))
        save("photos/__MACOSX/dog/a.png", flat(1))
        os.symlink(".", "photos/dog/loop")
        assert one_pass(folder_layer(), 5) == [(10, 0), (20, 1), (30, 1), (40, 1), (10, 0)]

    def test_the_validation_share_is_of_each_class_and_follows_only_from_the_names(self):
        for value in range(25):
            save(f"photos/{'ab'[value >= 20]}/{value}.png", flat(value))

        def shares(source):
            text = folder_layer(source, "validation_share: 0.2 shuffle: true")
            return [set(one_pass(text, 25, phase)) for phase in (caffe.TRAIN, caffe.TEST)]

        training, held_back = shares("photos")
        assert sorted(label for _, label in held_back) == [0, 0, 0, 0, 1]
        assert sorted(value for value, _ in [*training, *held_back]) == list(range(25))
        caffe.set_random_seed(2)
        assert shares(shutil.copytree("photos", "moved/away") + "/") == [training, held_back]

    def test_a_validation_folder_that_lacks_a_class_keeps_the_labels(self):
        for path in ("train/a", "train/b", "train/c", "val/a", "val/c"):
            save(f"{path}/1.png", flat(ord(path[-1])))
        text = folder_layer("train", rest="include { phase: TRAIN }")
        text += folder_layer("val", rest="include { phase: TEST }")
        assert one_pass(text, 2) == [(97, 0), (99, 2)]
        named = folder_layer("val", 'class_name: ["c", "x", "a"]')
        assert one_pass(named, 2) == [(97, 2), (99, 0)]
        save("val/d/1.png", flat(0))
        with pytest.raises(caffe.Error, match="share only some of their classes"):
            net_of(text)
        with pytest.raises(caffe.Error, match="val/d: is none of the 3 classes"):
            net_of(named)
        with pytest.raises(caffe.Error, match=r"holds sets of classes.*Give \./train"):
            net_of(folder_layer("."))

    @pytest.mark.parametrize("name", ["z.jpg", "z.png", "z.webp", "z.bmp"])
    def test_a_cut_picture_is_named_before_training(self, name):
        save("photos/a/1.png", flat(0))
        os.truncate(path := save(f"photos/b/{name}", photo(40, 40)), os.path.getsize(path) - 50)
        with pytest.raises(caffe.Error, match=f"photos/b/{name}: is cut short"):
            net_of(folder_layer())
        assert one_pass(folder_layer(images="check_files: false"), 1) == [(0, 0)]

    def test_a_list_is_checked_on_request(self):
        write_file("list.txt", f"{save('here.png', flat(0))} 0\ngone.png 1")
        with pytest.raises(caffe.Error, match=r"gone\.png: cannot open it"):
            net_of(folder_layer("list.txt", "check_files: true"))

    def test_an_empty_class_is_named(self):
        save("photos/a/1.png", flat(0))
        pathlib.Path("photos/b").mkdir()
        with pytest.raises(caffe.Error, match="photos/b: is a class without pictures"):
            net_of(folder_layer())
        with pytest.raises(caffe.Error, match="photos/a: has no subfolders"):
            net_of(folder_layer("photos/a"))


def blocks(seed=0):
    """Classes 1, 3, 5 or 7, in squares of 12 pixels."""
    classes = 1 + 2 * np.random.default_rng(seed).integers(4, size=(4, 5), dtype=np.uint8)
    return np.kron(classes, np.ones((12, 12), np.uint8))


def with_palette(classes):
    mask = Image.frombytes("P", classes.shape[::-1], classes.tobytes())
    mask.putpalette([(97 * i) % 256 for i in range(24)])
    return mask


def masked(images="", transform="", kind="ImageMaskData", tops="x mask", source="list.txt"):
    settings = (
        f'image_data_param {{ source: "{source}" {images} }} transform_param {{ {transform} }}'
    )
    return net_of(layer(kind, "", tops, settings), phase=caffe.TRAIN)


class TestMasks:
    @pytest.fixture(autouse=True)
    def _one_pair(self, _clean_start):
        """The picture is 30 times its mask."""
        save("pictures/my a.bmp", 30 * blocks())
        save("masks/my a.png", with_palette(blocks()))
        write_file("list.txt", "pictures/my a.bmp masks/my a.png\r\n")

    @pytest.mark.parametrize("kind", ["png", "tif", "bmp"])
    def test_a_palette_keeps_its_indices(self, kind):
        os.remove("masks/my a.png")
        save(f"masks/my a.{kind}", with_palette(blocks()))
        found = masked('mask_folder: "masks"', source="pictures").forward()
        np.testing.assert_array_equal(found["mask"], blocks()[None, None])

    @pytest.mark.parametrize("kind", ["png", "tif", "pgm"])
    def test_labels_may_have_sixteen_bits(self, kind):
        save(f"wide.{kind}", labels := blocks().astype(np.uint16) * 1001)
        write_file("list.txt", f"pictures/my a.bmp wide.{kind}")
        np.testing.assert_array_equal(masked().forward()["mask"][0, 0], labels)

    @pytest.mark.parametrize(
        ("images", "transform"),
        [
            ("", "crop_size: 30 mirror: true pad: 9"),
            ("", "crop_size: 50 scale_factors: [0.7, 1, 1.6]"),
            ("", "crop_size: 40 random_aspect_ratio_param { aspect_ratio_change: 0.5 }"),
            ("", "crop_size: 40 short_side: 70 max_rotation_angle: 40 mirror: true"),
            ("new_height: 60 new_width: 45", "crop_h: 50 crop_w: 30"),
            ("", "resize_param { resize_mode: FIT_LARGE_SIZE_AND_PAD height: 50 width: 50 }"),
        ],
    )
    def test_a_mask_follows_its_picture_and_is_never_blended(self, images, transform):
        found = masked(f"batch_size: 16 ignore_label: -1 {images}", transform).forward()
        picture, mask = found["x"][:, 0], found["mask"][:, 0]
        assert set(np.unique(mask)) <= {-1, 1, 3, 5, 7}
        np.testing.assert_array_equal(picture == 0, mask == -1)
        # The picture is blended along the squares' edges.
        assert np.mean(picture == 30 * mask.clip(0)) > 0.75
        sharp = transform.replace("resize_param {", "resize_param { interp_mode: NEAREST")
        if "resize_param" not in transform and not images:
            found = masked(
                "batch_size: 16 ignore_label: 0", f"{sharp} interp_mode: NEAREST"
            ).forward()
            np.testing.assert_array_equal(found["x"][:, :1], 30 * found["mask"])

    @pytest.mark.parametrize(
        ("pixels", "name", "message"),
        [
            (
                blocks()[1:],
                "m.png",
                r"m\.png: is 47x60, but its picture pictures/my a\.bmp is 48x60",
            ),
            (photo(48, 60), "m.png", r"m\.png: has colours"),
            (blocks(), "m.jpg", r"m\.jpg: is a JPEG"),
        ],
    )
    def test_a_wrong_mask_is_named(self, pixels, name, message):
        write_file("list.txt", f"pictures/my a.bmp {save(name, pixels)}")
        with pytest.raises(caffe.Error, match=message):
            masked("new_height: 8 new_width: 8")

    def test_a_later_pair_is_checked_before_training(self):
        save("pictures/z.png", blocks())
        with pytest.raises(caffe.Error, match=r"z\.png: needs one mask, such as masks/z\.png"):
            masked('mask_folder: "masks"', source="pictures")
        save("masks/z.png", blocks().T)
        with pytest.raises(caffe.Error, match=r"masks/z\.png: is 60x48"):
            masked('mask_folder: "masks"', source="pictures")

    def test_deeplab_pads_with_the_mean_and_tells_the_size(self):
        transform = "crop_size: 64 mean_value: 10"
        found = masked("label_type: PIXEL", transform, "ImageSegData", "x mask size").forward()
        margins = ((0, 16), (0, 4))
        np.testing.assert_array_equal(found["x"][0, 0], np.pad(30.0 * blocks() - 10, margins))
        np.testing.assert_array_equal(
            found["mask"][0, 0], np.pad(blocks(), margins, constant_values=255)
        )
        assert found["size"].tolist() == [[[[48, 60]]]]
        write_file("list.txt", "pictures/my a.bmp 4")
        assert np.unique(masked(kind="ImageSegData").forward()["mask"]) == [4]
        assert np.unique(masked("label_type: NONE", kind="ImageSegData").forward()["mask"]) == [255]

    def test_segnets_layer_has_settings_of_its_own(self):
        settings = 'source: "list.txt" batch_size: 2 is_color: false label_divide_factor: 12'
        text = layer("DenseImageData", "", "x mask", f"dense_image_data_param {{ {settings} }}")
        found = net_of(text).forward()
        np.testing.assert_array_equal(found["x"], [[30 * blocks()]] * 2)
        np.testing.assert_array_equal(found["mask"], [[blocks()[::12, ::12]]] * 2)

    @pytest.mark.parametrize("source", ["list.txt", "absent.txt"])
    def test_a_summary_knows_the_masks_shape_with_or_without_the_files(self, source):
        given = f'source: "{source}" new_height: 24 new_width: 40 label_divide_factor: 8'
        text = layer("DenseImageData", "", "x mask", f"dense_image_data_param {{ {given} }}")
        model = write_file("net.prototxt", text + layer("ReLU", "mask", "y"))
        assert "1x1x3x5" in command("summary", "-model", model).stdout

    def test_heds_edges_are_the_brighter_half(self):
        write_file("list.txt", f"pictures/my a.bmp {save('edges.png', 30 * blocks())}")
        found = masked(kind="ImageLabelmapData").forward()
        np.testing.assert_array_equal(found["mask"][0, 0], blocks() > 4)

    @pytest.mark.parametrize(
        ("settings", "kind"),
        [("", "BalancedSigmoidLoss"), ("loss_param {}", "SigmoidCrossEntropyLoss")],
    )
    def test_heds_edges_get_heds_loss(self, settings, kind):
        write_file("list.txt", f"pictures/my a.bmp {save('edges.png', 30 * blocks())}")
        net = net_of(
            layer("ImageLabelmapData", "", "x mask", 'image_data_param { source: "list.txt" }')
            + layer("Convolution", "x", "y", "convolution_param { num_output: 1 kernel_size: 1 }")
            + layer("SigmoidCrossEntropyLoss", "y mask", "loss", settings)
        )
        assert net.layer_dict["loss"].type == kind
        ones, zeros = (blocks() > 4).sum(), (blocks() <= 4).sum()
        weights = 2 * ones * zeros / (ones + zeros) if not settings else ones + zeros
        assert net.forward()["loss"] == pytest.approx(weights * np.log(2), rel=1e-4)

    @staticmethod
    def edge_net(crop, crop_settings="", data_settings=""):
        write_file("list.txt", f"pictures/my a.bmp {save('edges.png', 30 * blocks())}")
        source = f'image_data_param {{ source: "list.txt" {data_settings} }}'
        return net_of(
            layer("ImageLabelmapData", "", "x mask", source)
            + layer("Convolution", "x", "y", "convolution_param { num_output: 1 kernel_size: 1 }")
            + layer(crop, "y x", "z", crop_settings)
            + layer("SigmoidCrossEntropyLoss", "z mask", "loss")
        )

    @pytest.mark.parametrize(
        "spelling", [("AutoCrop",), ("Crop", "crop_param { offset: 0 }", "ignore_label: 255")]
    )
    def test_rcfs_loss_leaves_faint_edges_out(self, spelling):
        ones, zeros = (blocks() > 4).sum(), (blocks() == 0).sum()
        expected = (1 + 1.1) * ones * zeros / (ones + zeros) * np.log(2)
        assert self.edge_net(*spelling).forward()["loss"] == pytest.approx(expected, rel=1e-4)

    def test_a_net_of_either_fork_must_say_which_loss(self):
        with pytest.raises(caffe.Error, match=r"For RCF's, give .* ignore_label: 255"):
            self.edge_net("Crop", "crop_param { offset: 0 }")


class TestPairedLayers:
    RANDOM = "crop_size: 5 mirror: true"

    @pytest.fixture(autouse=True)
    def _two_lists(self, _clean_start):
        """Each target is its input plus 1."""
        for plus, name in enumerate(("inputs", "targets")):
            files = [save(f"{name}/{i}.png", photo(9, 9, i) + plus) for i in range(6)]
            write_file(f"{name}.txt", "".join(f"{file} 0\n" for file in files))

    def side(self, top, source, images="shuffle: true", transform=RANDOM):
        given = f'source: "{source}.txt" batch_size: 4 {images}'
        settings = f"image_data_param {{ {given} }} transform_param {{ {transform} }}"
        return layer("ImageData", "", f"{top} {top}_label", settings)

    def differences(self, second):
        net = net_of(self.side("x", "inputs") + second, phase=caffe.TRAIN)
        return np.unique([(tops := net.forward())["y"] - tops["x"] for _ in range(5)]).tolist()

    def test_they_keep_step(self):
        assert self.differences(self.side("y", "targets")) == [1]

    def test_a_database_keeps_step_with_a_list(self):
        run(TOOLS / "convert_imageset", "./", "targets.txt", "db")
        given = 'data_param { source: "db" backend: LMDB batch_size: 4 shuffle: true }'
        second = layer("Data", "", "y", f"{given} transform_param {{ {self.RANDOM} }}")
        assert self.differences(second) == [1]

    def test_twins_and_independent_layers_go_their_own_ways(self):
        assert len(self.differences(self.side("y", "inputs"))) > 1
        assert len(self.differences(self.side("y", "targets", "independent: true"))) > 1

    @pytest.mark.parametrize(
        ("settings", "message"),
        [({"images": ""}, "shuffle"), ({"transform": "crop_size: 5"}, "how they crop, mirror")],
    )
    def test_a_pair_that_would_part_is_refused(self, settings, message):
        with pytest.raises(caffe.Error, match=f'"x" and "y" .* out of step.*{message}'):
            self.differences(self.side("y", "targets", **settings))
