"""What the picture of a net says."""

import pathlib
import shutil
from xml.etree import ElementTree

import pytest

import caffe
import caffe.draw
from caffe.proto import caffe_pb2


@pytest.mark.parametrize("shows", [True, False])
def test_the_fifth_argument_shows_the_rates(shows):
    net = caffe_pb2.NetParameter(layer=[{"name": "fc", "param": [{"lr_mult": 0.1}, {}]}])
    caffe.draw.draw_net_to_file(net, "net.dot", "LR", caffe.TEST, shows)
    assert ("lr_mult: 0.1, 1" in pathlib.Path("net.dot").read_text()) == shows


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_names_stay_text():
    names = ["a&lt;b", "<b>R&D</b>", 'say "\\N"', "&#65;:port", "end\\"]
    layers = [{"name": name, "top": [f"{name}."]} for name in [*names, "bell\a"]]
    picture = caffe.draw.draw_net(caffe_pb2.NetParameter(name="<&>", layer=layers), "LR", "svg")
    texts = {node.text for node in ElementTree.fromstring(picture).findall(".//{*}text")}
    assert texts >= {*names, *(f"{name}." for name in names), r"bell\x07"}
