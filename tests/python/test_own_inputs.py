"""No tool writes over what it reads."""

import os
import shutil

import pytest
from PIL import Image

import caffe
from checkout import ROOT, TOOLS, error_of, needs_tools, run
from line_runs import LINE, contents, files_here, write_run
from net_text import layer, net_of, write_file
from training_runs import classifier, write_solver

pytestmark = needs_tools

REFUSAL = "would overwrite the input"


def spelled(how, name):
    """Another name for the file, with the same extension."""
    if how == "path":
        return os.path.abspath(name)
    (os.symlink if how == "symbolic link" else os.link)(name, f"other_{name}")
    return f"other_{name}"


@pytest.mark.parametrize("how", ["path", "symbolic link", "hard link"])
@pytest.mark.parametrize(
    ("words", "victim"),
    [
        ("export -model net.prototxt -weights a.caffemodel,b.caffemodel -output", "b.caffemodel"),
        ("draw -model net.dot -output", "net.dot"),
        ("plot log.svg -output", "log.svg"),
        ("time -model net.prototxt -json", "net.prototxt"),
        ("time -model net.prototxt -weights a.caffemodel -trace", "a.caffemodel"),
    ],
)
def test_the_command_spares_its_arguments(words, victim, how):
    for name in ("a.caffemodel", "b.caffemodel"):
        net_of(LINE).save(name)
    write_file("net.dot", LINE)
    write_file("log.svg", "I0101 solver.cpp:1] Iteration 0, loss = 1\n")
    output = spelled(how, victim)
    before = files_here()
    assert REFUSAL in error_of(*words.split(), output)
    assert files_here() == before


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        ("upgrade_net_proto_text", "net.prototxt"),
        ("upgrade_net_proto_binary", "w.caffemodel"),
        ("upgrade_solver_proto_text", "solver.prototxt"),
    ],
)
def test_an_upgrade_spares_the_old_file(tool, name):
    caffe.get_solver(write_run("# A comment, which an upgrade drops.")).net.save("w.caffemodel")
    before = files_here()
    assert REFUSAL in run(TOOLS / tool, name, f"./{name}", status=1).stderr
    assert files_here() == before


def test_a_database_is_an_input_but_its_folder_takes_other_files():
    write_solver(classifier(4))
    before = contents("db/data.mdb")
    assert REFUSAL in error_of("time", "-model", "net.prototxt", "-json", "db/data.mdb")
    assert REFUSAL in run(TOOLS / "compute_image_mean", "db", "db/data.mdb", status=1).stderr
    assert contents("db/data.mdb") == before
    for _ in range(2):
        run(TOOLS / "compute_image_mean", "db", "db/mean.binaryproto")


WINDOWS = "# 0\na.png\n3 4 4\n2\n1 1 0 0 2 2\n0 0 1 1 3 3\n"
ROOTED = 'source: "list" root_folder: "in/" batch_size: 2'


@pytest.mark.parametrize(
    ("kind", "settings", "listing"),
    [
        ("ImageData", f"image_data_param {{ {ROOTED} }}", "a.png 0"),
        ("ImageData", 'image_data_param { source: "." }', ""),
        ("ImageMaskData", f"image_data_param {{ {ROOTED} }}", "photo.jpg a.png"),
        (
            "WindowData",
            f"window_data_param {{ {ROOTED} }} transform_param {{ crop_size: 2 }}",
            WINDOWS,
        ),
        ("HDF5Data", 'hdf5_data_param { source: "list" batch_size: 1 }', "in/a.png"),
    ],
)
def test_the_files_in_a_list_are_inputs(kind, settings, listing):
    os.mkdir("in")
    Image.new("RGB", (4, 4)).save("in/a.png")
    write_file("list", listing)
    write_file("net.prototxt", layer(kind, "", "data label", settings))
    before = files_here()
    for words in ("draw -output", "time -json"):
        assert REFUSAL in error_of(*words.split(), "./in/a.png", "-model", "net.prototxt")
    assert files_here() == before


def test_a_net_does_not_replace_the_rows_that_it_reads():
    shutil.copy(ROOT / "tests/robustness/tiny.h5", "rows.h5")
    settings = f'hdf5_data_param {{ source: "{write_file("list", "rows.h5")}" batch_size: 1 }}'
    writer = layer(
        "HDF5Output", "data label", "", 'hdf5_output_param { file_name: "./rows.h5" }', "w"
    )
    with pytest.raises(caffe.Error, match=REFUSAL):
        net_of(layer("HDF5Data", "", "data label", settings) + writer)
