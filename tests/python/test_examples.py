"""data/ and examples/, run in a copy of those folders on generated data in the real formats."""

import gzip
import hashlib
import pathlib
import re
import shutil
import struct
import sys
import tarfile

import huggingface_hub
import numpy as np
import pytest
from PIL import Image, ImageDraw

import caffe
from checkout import ROOT, command, run
from small_nets import BUILD

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _copy_of_the_checkout(_clean_start):
    """Without what earlier runs have downloaded or written there."""
    written = shutil.ignore_patterns("*_lmdb", "*.gz", "*.bin*", "*-ubyte", "*_iter_*")
    for folder in ("data", "examples"):
        shutil.copytree(ROOT / folder, folder, ignore=written)
    pathlib.Path("build").symlink_to(BUILD)
    pathlib.Path("mirror").mkdir()


def barred_images(count, channels, side):
    """Noise with a bright bar, whose row tells the class."""
    labels = RANDOM.integers(10, size=count).astype(np.uint8)
    images = RANDOM.integers(64, size=(count, channels, side, side)).astype(np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[:, 4 + 2 * label : 6 + 2 * label] = 255
    return images, labels


def write_mnist():
    for part in ("train", "t10k"):
        images, labels = barred_images(200, 1, 28)
        for kind, values in (("images-idx3", images[:, 0]), ("labels-idx1", labels)):
            header = struct.pack(f">I{values.ndim}I", 0x800 + values.ndim, *values.shape)
            with gzip.open(f"mirror/{part}-{kind}-ubyte.gz", "wb") as file:
                file.write(header + values.tobytes())


def write_cifar10():
    with tarfile.open("mirror/cifar-10-binary.tar.gz", "w:gz") as archive:
        for name in [*(f"data_batch_{i}.bin" for i in range(1, 6)), "test_batch.bin"]:
            images, labels = barred_images(20, 3, 32)
            np.column_stack([labels, images.reshape(20, -1)]).tofile(name)
            archive.add(name, f"cifar-10-batches-bin/{name}")


WRITERS = {"mnist": write_mnist, "cifar10": write_cifar10}


def get(data_set, **options):
    mirror = pathlib.Path("mirror").resolve().as_uri()
    return run(f"data/{data_set}/get_{data_set}.sh", mirror, **options)


def create(data_set):
    """Runs the scripts that download and convert, with the checksums of the generated files."""
    WRITERS[data_set]()
    checksums = pathlib.Path(f"data/{data_set}/MD5SUMS")
    names = checksums.read_text().split()[1::2]
    sums = [hashlib.md5(pathlib.Path("mirror", name).read_bytes()).hexdigest() for name in names]
    checksums.write_text("".join(map("{}  {}\n".format, sums, names)))
    get(data_set)
    run(f"examples/{data_set}/create_{data_set}.sh")


def shorten(solver, **settings):
    path = pathlib.Path(solver)
    for name, value in settings.items():
        path.write_text(re.sub(rf"(?m)^{name}: .*", f"{name}: {value}", path.read_text()))


def last_accuracy(log):
    return float(re.findall(r"Test net output #\d: accuracy = (\S+)", log)[-1])


@pytest.mark.parametrize("data_set", WRITERS)
def test_a_download_with_another_checksum_is_refused_and_not_kept(data_set):
    WRITERS[data_set]()
    assert "has the MD5 checksum" in get(data_set, status=1).stderr
    left = {path.name for path in pathlib.Path("data", data_set).iterdir()}
    assert left == {"MD5SUMS", f"get_{data_set}.sh"}


def test_only_missing_and_damaged_files_are_downloaded_again():
    create("mnist")
    pathlib.Path("data/mnist/t10k-labels-idx1-ubyte.gz").write_bytes(b"cut short")
    assert re.findall(r"Downloading .*/(.*)", get("mnist").stdout) == ["t10k-labels-idx1-ubyte.gz"]


def test_lenet_learns_and_its_deploy_net_classifies():
    create("mnist")
    assert pathlib.Path("data/mnist/train-images-idx3-ubyte").exists()
    shorten("examples/mnist/lenet_solver.prototxt", max_iter=30, test_interval=30, test_iter=2)
    assert last_accuracy(run("examples/mnist/train_lenet.sh").stderr) > 0.9

    images, labels = barred_images(1, 1, 28)
    Image.fromarray(images[0, 0]).save("digit.png")
    files = ["examples/mnist/lenet.prototxt", "examples/mnist/lenet_iter_30.caffemodel"]
    script = "examples/python_inference/classify.py"
    printed = run(sys.executable, script, *files, "digit.png", "--scale", 1 / 256).stdout
    assert printed.startswith(f"class {labels[0]}: ")


@pytest.mark.parametrize("kind", ["quick", "full"])
def test_cifar10_trains(kind):
    create("cifar10")
    stem = f"examples/cifar10/cifar10_{kind}"
    shorten(f"{stem}_solver.prototxt", max_iter=3, test_interval=3, test_iter=1)
    log = run(f"examples/cifar10/train_{kind}.sh").stderr
    first, last = map(float, re.findall(r"Test net output #\d: loss = (\S+)", log))
    assert last < first
    caffe.Net(f"{stem}.prototxt", caffe.TEST, weights=f"{stem}_iter_3.caffemodel")


def test_the_bidirectional_lstm_learns():
    create("mnist")
    databases = [f"examples/mnist/mnist_{part}_lmdb" for part in ("train", "test")]
    log = run(sys.executable, "examples/row_lstm/train.py", *databases, "--steps", 60).stderr
    assert last_accuracy(log) > 0.9


@pytest.fixture(scope="module")
def timm_weights():
    try:
        return huggingface_hub.hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"timm/resnet50.a1_in1k cannot be downloaded: {error}")


# From timm 1.0.32 on PyTorch 2.16.0, for the waves below: the five highest, and three others.
TIMM_LOGITS = {446: -1.56958, 741: -2.32926, 729: -3.00341, 772: -3.01862, 590: -3.07754}
TIMM_LOGITS |= {0: -9.54056, 500: -11.07467, 999: -9.07216}


def test_timm_resnet50_gives_pytorchs_logits(timm_weights):
    channel, y, x = np.indices((3, 224, 224))
    waves = np.sin(x / (5 + channel)) + np.cos(y / 9 + x * y / 4000)
    net = caffe.Net(ROOT / "models/timm_resnet50/deploy.prototxt", caffe.TEST, weights=timm_weights)
    logits = net.forward(["fc"], data=waves[None])["fc"][0]
    assert list(np.argsort(-logits)[:5]) == list(TIMM_LOGITS)[:5]
    np.testing.assert_allclose(logits[list(TIMM_LOGITS)], list(TIMM_LOGITS.values()), atol=1e-4)


def test_finetuning_tells_discs_from_squares(timm_weights):
    for kind in ("ellipse", "rectangle"):
        pathlib.Path("images", kind).mkdir(parents=True)
        for number in range(25):
            image = Image.new("RGB", (64, 64), tuple(RANDOM.integers(100, size=3)))
            box = [*RANDOM.integers(4, 16, size=2), *RANDOM.integers(48, 60, size=2)]
            getattr(ImageDraw.Draw(image), kind)(box, tuple(RANDOM.integers(150, 256, size=3)))
            image.save(f"images/{kind}/{number}.png")
    model = ["-model", ROOT / "models/timm_resnet50/deploy.prototxt", "-weights", timm_weights]
    small = ["-epochs", 2, "-batch", 8, "-shape", "3,64,64", "-freeze", "conv1,bn1*,layer[123]*"]
    log = command("finetune", *model, "-data", "images", "-output", "tuned", *small).stderr
    assert "10 of 10 validation pictures right" in log

    printed = command("predict", "-weights", "tuned/best.caffemodel", "-top", 1, "images").stdout
    assert printed.split()[2::3] == ["ellipse"] * 25 + ["rectangle"] * 25


def test_the_ssd_learns_resumes_exactly_and_is_scored():
    run(
        sys.executable,
        "examples/ssd/make_shapes.py",
        "examples/ssd/pictures",
        "--train",
        50,
        "--test",
        23,
    )
    run("examples/ssd/create_lmdb.sh")
    solver = "examples/ssd/solver.prototxt"
    shorten(
        solver, max_iter="12 snapshot: 6", test_interval=12, test_iter=1, display=4, average_loss=1
    )
    log = command("train", "-solver", solver).stderr
    losses = [float(loss) for loss in re.findall(r"Train net output #0: loss = (\S+)", log)]
    assert losses[-1] < losses[0]
    assert "Test net output #0: detection_eval = " in log

    weights = pathlib.Path("examples/ssd/shapes_iter_12.caffemodel")
    unbroken = weights.read_bytes()
    weights.unlink()
    command("train", "-solver", solver, "-snapshot", "examples/ssd/shapes_iter_6.solverstate")
    assert weights.read_bytes() == unbroken

    def score_in_batches_of(size):
        net = pathlib.Path("examples/ssd/train_test.prototxt").read_text()
        pathlib.Path("net").write_text(net.replace("batch_size: 20", f"batch_size: {size}"))
        log = command("test", "-model", "net", "-weights", weights, "-ap_version", "11point").stderr
        return float(re.findall(r"\] detection_eval = (\S+)", log)[-1])

    assert 0 < score_in_batches_of(20) == pytest.approx(score_in_batches_of(23), abs=1e-4)
