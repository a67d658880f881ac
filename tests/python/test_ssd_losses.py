"""MultiBoxLoss, DetectionEvaluate and the mean average precision."""

import os
import pathlib
import re

import numpy as np
import pytest

import caffe
from checkout import command, error_of
from small_nets import assert_close

RECORDING = os.environ.get("CAFFE_SSD_CASES", pathlib.Path(__file__).parent / "ssd/cases.npz")
with np.load(RECORDING) as archive:
    ARRAYS = dict(archive)
CASES = [key.removesuffix("/prototxt") for key in ARRAYS if key.endswith("/prototxt")]
CURVES = [key.removesuffix("/score") for key in ARRAYS if key.endswith("/score")]


def under(prefix):
    return {key.removeprefix(prefix): v for key, v in ARRAYS.items() if key.startswith(prefix)}


def run_on(net, inputs):
    for name, values in inputs.items():
        net.blobs[name].reshape(*np.shape(values))
        net.blobs[name].data[...] = values
    return net.forward()


def assert_recorded(found, expected, is_relative=True):
    assert found.shape == expected.shape
    scale = max(np.abs(expected).max(), 1e-6) if is_relative else 1
    assert np.abs(found - expected).max() <= 1e-4 * scale


def test_the_recording_is_whole():
    assert (len(CASES), len(CURVES)) == (32, 3)


@pytest.mark.usefixtures("anywhere")
@pytest.mark.parametrize("case", CASES)
def test_gives_the_forks_values(case):
    for name, text in {"net": ARRAYS[f"{case}/prototxt"], **under(f"{case}/file/")}.items():
        pathlib.Path(name).write_text(str(text))
    is_loss = case.startswith("MultiBoxLoss")
    net = caffe.Net("net", caffe.TRAIN if is_loss else caffe.TEST)
    for batch in sorted({int(key.split("/")[0]) for key in under(f"{case}/") if key[0].isdigit()}):
        run_on(net, under(f"{case}/{batch}/in/"))
        for name, expected in under(f"{case}/{batch}/out/").items():
            assert_recorded(net.blobs[name].data, expected, is_loss)
        diffs = under(f"{case}/{batch}/diff/")
        for name in diffs:
            net.blobs[name].diff[...] = 7
        net.backward()
        for name, expected in diffs.items():
            assert_recorded(net.blobs[name].diff, expected)


def net_on(inputs, layers):
    text = "force_backward: true\n"
    for name, values in inputs.items():
        shape = f"input_param {{ shape {{ dim: {list(np.shape(values))} }} }}"
        text += f"layer {{ name: '{name}' type: 'Input' top: '{name}' {shape} }}\n"
    pathlib.Path("net").write_text(text + layers)
    return caffe.Net("net", caffe.TRAIN)


def loss_and_gradients(inputs, settings, more=""):
    classes = inputs["conf"].shape[-1]
    net = net_on(
        inputs,
        f"""layer {{ name: 'loss' type: 'MultiBoxLoss' bottom: {list(inputs)} top: 'loss' {more}
                     multibox_loss_param {{ num_classes: {classes} {settings} }} }}""",
    )
    run_on(net, {**inputs, "conf": -inputs["conf"]})  # Nothing of this pass may last.
    loss = float(run_on(net, inputs)["loss"])
    net.backward()
    return loss, net.blobs["loc"].diff.copy(), net.blobs["conf"].diff.copy()


def scene_of(priors, label, images=1, classes=3):
    """With predictions of zero."""
    variances = np.resize([0.1, 0.1, 0.2, 0.2], np.size(priors))
    return {
        "loc": np.zeros((images, len(priors), 4)),
        "conf": np.zeros((images, len(priors), classes)),
        "priors": np.array([[np.ravel(priors), variances]]),
        "label": np.array([[label]], float),
    }


def random_scene(priors=300, boxes=9, images=3):
    random = np.random.default_rng(0)

    def draw_boxes(count):
        corners = random.uniform(-0.05, 0.7, (count, 2))
        return np.hstack([corners, corners + random.uniform(0.1, 0.4, (count, 2))])

    ids = random.integers([0, 1, 0], [images, 3, 1], (boxes, 3))
    label = np.column_stack([ids, draw_boxes(boxes), random.integers(2, size=boxes)])
    scene = scene_of(draw_boxes(priors), label, images)
    return scene | {name: random.normal(0, 0.5, scene[name].shape) for name in ("loc", "conf")}


ROW_OF_THREE = [[-0.1, 0, 0.3, 0.4], [0.5, 0.5, 0.9, 0.9], [0.55, 0.5, 0.95, 0.9], [0.6, 0, 1, 0.4]]
NEAR_THE_FIRST = [[0, 2, 0, 0, 0, 0.35, 0.4, 0]]
LOG_3 = np.log(3)


@pytest.mark.usefixtures("anywhere")
class TestSettingsThatNoRecordingHas:
    def test_equal_negatives_are_taken_in_order(self):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        loss, _, conf = loss_and_gradients(scene, "neg_pos_ratio: 2")
        assert_close(loss, (1**2 + 0.25**2) / 2 + 3 * LOG_3)
        assert list(conf[0].any(axis=1)) == [True, True, True, False]

    def test_bp_inside(self):
        loss, loc, _ = loss_and_gradients(scene_of(ROW_OF_THREE, NEAR_THE_FIRST), "bp_inside: true")
        assert_close(loss, 0.5 * 0.25**2 + 4 * LOG_3)
        assert_close(loc[0, 0], [0, 0, -0.25, 0])

    def test_variance_in_the_target_scales_the_gradient(self):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        scene["loc"][0, 0] = [0.1, 0.05, 0.05, 0]
        loss, loc, _ = loss_and_gradients(scene, "encode_variance_in_target: true")
        assert_close(loss, 0.125 + 4 * LOG_3)
        assert_close(loc[0, 0], [0, 5, 0, 0])

    def test_agnostic_objects_may_have_any_class(self):
        scene = scene_of(ROW_OF_THREE, [[0, 17, *NEAR_THE_FIRST[0][2:]]], classes=2)
        _, _, conf = loss_and_gradients(scene, "map_object_to_agnostic: true")
        assert_close(conf[0, 0], [0.5, -0.5])

    def test_thinning_passes_over_a_neighbour(self):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        scene["conf"][0, :, 1] = [0, 2, 3, 1]
        _, _, conf = loss_and_gradients(scene, "neg_pos_ratio: 2 nms_param {}")
        assert list(conf[0].any(axis=1)) == [True, False, True, True]
        _, _, conf = loss_and_gradients(scene, "neg_pos_ratio: 2 nms_param { top_k: 2 }")
        assert list(conf[0].any(axis=1)) == [True, False, True, False]

    def test_predictions_are_matched(self):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        scene["loc"][0, 3] = [-6, 0, -3.25, 0]
        _, _, conf = loss_and_gradients(
            scene, "use_prior_for_matching: false match_type: BIPARTITE"
        )
        assert list(conf[0, :, 2] < 0) == [False, False, False, True]

    def test_logistic_targets_with_the_background_last(self):
        scene = scene_of(ROW_OF_THREE, [[1, 0, *NEAR_THE_FIRST[0][2:]]], images=2)
        settings = "conf_loss_type: LOGISTIC mining_type: NONE background_label_id: 2"
        _, _, conf = loss_and_gradients(scene, settings)
        assert conf.argmin(axis=2).tolist() == [[2, 2, 2, 2], [0, 2, 2, 2]]

    def test_a_term_without_a_gradient_is_left_out(self):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        loss, _, _ = loss_and_gradients(scene, "", "propagate_down: [false, true, false, false]")
        assert_close(loss, 4 * LOG_3)

    def test_a_nan_score_shows(self):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        scene["conf"][0, 3, 1] = np.nan
        assert np.isnan(loss_and_gradients(scene, "neg_pos_ratio: 1")[0])

    @pytest.mark.parametrize(
        ("column", "value", "message"),
        [(0, 1, "in image 1"), (1, 0, "class 0"), (1, 3, "class 3"), (5, -1, "ends before")],
    )
    def test_a_bad_box_is_an_error(self, column, value, message):
        scene = scene_of(ROW_OF_THREE, NEAR_THE_FIRST)
        scene["label"][..., column] = value
        with pytest.raises(Exception, match=message):
            loss_and_gradients(scene, "")


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ("code_type: CENTER_SIZE", {"priors": 40, "boxes": 300}),
        ("use_prior_for_matching: false ignore_cross_boundary_bbox: true bp_inside: true", {}),
        ("mining_type: HARD_EXAMPLE nms_param { top_k: 100 } use_difficult_gt: false", {}),
        ("encode_variance_in_target: true conf_loss_type: LOGISTIC nms_param {}", {"priors": 900}),
    ],
)
def test_a_device_agrees_with_the_cpu(settings, size):
    found = loss_and_gradients(random_scene(**size), settings)
    caffe.set_mode_cpu()
    for values, expected in zip(
        found, loss_and_gradients(random_scene(**size), settings), strict=True
    ):
        assert np.any(expected)
        assert_close(values, expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("share_location: false", "needs mining_type: NONE"),
        ("do_neg_mining: false", "contradicts mining_type"),
        ("sample_size: 8", "no effect"),
        ("background_label_id: 3", "there are 3 classes"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(Exception, match=message):
        loss_and_gradients(scene_of(ROW_OF_THREE, NEAR_THE_FIRST), settings)


def test_an_image_without_boxes_or_detections_uses_up_its_size():
    """The overlap is 1/3 in shares, and 1/2 in a picture of 2 x 2, whose sides gain a pixel."""
    pathlib.Path("sizes").write_text("a 900 900\nb 900 900\nc 2 2\nd 900 900\n")
    scene = scene_of([[0, 0, 1, 1]], [[0, 1, 0, 0, 0, 1, 1 / 3, 0]], images=2, classes=2)
    scene["conf"][0, 0, 1] = 0.9
    net = net_on(
        scene,
        """layer { name: 'found' type: 'DetectionOutput' bottom: ['loc', 'conf', 'priors']
                   top: 'found'
                   detection_output_param { num_classes: 2 confidence_threshold: 0.5 } }
           layer { name: 'rows' type: 'DetectionEvaluate' bottom: ['found', 'label'] top: 'rows'
                   detection_evaluate_param { num_classes: 2 name_size_file: 'sizes' } }""",
    )
    assert [run_on(net, scene)["rows"][0, 0, 1, 3] for _ in range(4)] == [0, 1, 0, 1]


def test_margins_are_taken_off():
    pathlib.Path("sizes").write_text("a 100 400\n")
    inputs = {
        "found": [[[[0, 1, 0.9, 0, 0, 1, 1]]]],
        "label": [[[[0, 1, 0, 0, 0.375, 1, 0.625, 0]]]],
    }
    fit = "resize_param { resize_mode: FIT_LARGE_SIZE_AND_PAD height: 40 width: 40 }"
    for resize, is_true in (("", 0), (fit, 1)):
        layer = f"""layer {{ name: 'rows' type: 'DetectionEvaluate' bottom: ['found', 'label']
            top: 'rows'
            detection_evaluate_param {{ num_classes: 2 name_size_file: 'sizes' {resize} }} }}"""
        assert run_on(net_on(inputs, layer), inputs)["rows"][0, 0, 1, 3] == is_true


class Curve(caffe.Layer):
    """Two batches whose detections of class 1 have the scores and verdicts in curve.npz."""

    def setup(self, bottom, top):
        self.batch = 0

    def reshape(self, bottom, top):
        with np.load("curve.npz") as curve:
            scores, hits, positives = curve["score"], curve["hit"], int(curve["positives"])
        mine = range(self.batch % 2, len(scores), 2)
        self.found = [[i, 1, scores[i], 0, 0, 1, 1] for i in mine]
        missed = range(1000, 1000 + positives - int(hits.sum())) if self.batch % 2 else []
        self.label = [[i, 1, 0, 0, 0, 1, 1, 0] for i in [*(i for i in mine if hits[i]), *missed]]
        top[0].reshape(1, 1, len(self.found), 7)
        top[1].reshape(1, 1, len(self.label), 8)

    def forward(self, bottom, top):
        top[0].data[...], top[1].data[...] = self.found, self.label
        self.batch += 1


def write_curve_solver(settings, classes=2):
    pathlib.Path("solver").write_text(
        f"""base_lr: 0 lr_policy: 'fixed' max_iter: 0 test_iter: 2 test_interval: 1
        solver_mode: CPU snapshot_after_train: false show_per_class_result: true {settings}
        net_param {{
          layer {{ name: 'curve' type: 'Python' top: ['found', 'label']
                   python_param {{ module: '{__name__}' layer: 'Curve' }} }}
          layer {{ name: 'mAP' type: 'DetectionEvaluate' bottom: ['found', 'label'] top: 'mAP'
                   detection_evaluate_param {{ num_classes: {classes} }} }} }}"""
    )


def logged_by_solver(capfd, settings, classes=2):
    write_curve_solver(settings, classes)
    caffe.get_solver("solver").solve()
    return capfd.readouterr().err


def mean_in(log):
    return float(re.search(r"    Test net output #0: mAP = (\S+)", log)[1])


@pytest.mark.parametrize("version", ["11point", "MaxIntegral", "Integral"])
@pytest.mark.parametrize("curve", CURVES)
def test_average_precision_is_the_forks(curve, version, capfd):
    np.savez("curve", **under(f"{curve}/"))
    log = logged_by_solver(capfd, f"eval_type: 'detection' ap_version: '{version}'")
    assert mean_in(log) == pytest.approx(ARRAYS[f"{curve}/{version}"], abs=1e-5)


def test_a_recall_of_seven_tenths_counts_and_an_empty_class_scores_zero(capfd):
    np.savez("curve", score=np.arange(7), hit=np.ones(7), positives=10)
    log = logged_by_solver(capfd, "ap_version: '11point'", classes=3)
    assert mean_in(log) == pytest.approx(4 / 11, abs=1e-5)
    assert "class1: 0.727273" in log
    assert "class2: 0\n" in log


def test_a_solver_monitors_the_mean(capfd):
    np.savez("curve", score=np.arange(4), hit=np.ones(4), positives=8)
    log = logged_by_solver(capfd, "monitor: 'mAP' snapshot_best: true snapshot_prefix: 'run'")
    assert mean_in(log) == 0.5
    assert pathlib.Path("run_best.caffemodel").exists()


def test_wrong_solver_settings_are_refused():
    write_curve_solver("ap_version: 'COCO'")
    assert 'ap_version is "COCO"' in error_of("train", "-solver", "solver")
    pathlib.Path("solver").write_text(
        """base_lr: 0 lr_policy: 'fixed' test_iter: 1 test_interval: 1 eval_type: 'detection'
        solver_mode: CPU net_param { layer { type: 'Input' top: 'x' input_param { shape {} } } }"""
    )
    assert "DetectionEvaluate" in error_of("train", "-solver", "solver")


def test_the_command_makes_up_true_boxes():
    loss_and_gradients(scene_of(ROW_OF_THREE, NEAR_THE_FIRST), "")
    command("time", "-model", "net", "-iterations", 1)
