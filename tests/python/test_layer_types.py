"""Which layer types there are, and what users are told of the others."""

import pathlib
import re

import pytest

import caffe
from checkout import ROOT, error_of
from small_nets import run_python

LAYERS_PAGE = ROOT / "docs" / "layers.md"

MISTAKES = {
    "type": (
        'layer {\n type: "Permtue" }',
        r'"Permtue" \(net.prototxt:2\). Did you mean "Permute"',
    ),
    "field": ('layer { type: "ReLU"\n botom: "x" }', r'net.prototxt:2: .* Did you mean "bottom"'),
    "fork": (
        'layer { type: "Reorg"\n reorg_param { } }',
        r'net.prototxt:1: layer "": unknown layer type "Reorg"',
    ),
    "proposal": (
        'layer { type: "Python" python_param { module: "rpn.absent" layer: "ProposalLayer" } }',
        r"""No module named 'rpn'.* change the layer's type to "Proposal\"""",
    ),
}


def test_the_docs_list_every_type_and_no_other():
    # In a process of its own, since other tests load plug-ins into this one.
    script = "import caffe; print(*caffe.layer_type_list())"
    registered = run_python(script, capture_output=True, check=True).stdout.split()
    tables = re.findall(r"^\| Type \|.*\n((?:\|.*\n)+)", LAYERS_PAGE.read_text(), re.MULTILINE)
    first_cells = re.findall(r"^\| (\w+(?:, [A-Z]\w*)*)", "".join(tables), re.MULTILINE)
    assert set(", ".join(first_cells).split(", ")) == set(registered)


@pytest.fixture(params=MISTAKES)
def complaint(request):
    """Writes a net with a mistake and a solver for it, and gives the pattern of the error."""
    text, pattern = MISTAKES[request.param]
    pathlib.Path("net.prototxt").write_text(text)
    pathlib.Path("solver.prototxt").write_text(
        'net: "net.prototxt" base_lr: 1 lr_policy: "fixed" max_iter: 1 solver_mode: CPU'
    )
    return pattern


def test_python_explains_the_mistake(complaint):
    with pytest.raises(caffe.Error, match=complaint):
        caffe.Net("net.prototxt", caffe.TEST)
    with pytest.raises(caffe.Error, match=complaint):
        caffe.get_solver("solver.prototxt")


@pytest.mark.parametrize("arguments", ["time -model net.prototxt", "train -solver solver.prototxt"])
def test_the_command_explains_the_mistake(complaint, arguments):
    assert re.search(complaint, error_of(*arguments.split()))
