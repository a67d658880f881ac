"""No tool writes over what it reads."""

import os

import pytest

import caffe
from checkout import TOOLS, error_of, needs_tools, run
from line_runs import LINE, contents, files_here, write_run
from net_text import net_of, write_file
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
