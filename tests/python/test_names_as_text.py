"""Names that would break the table, the record or the picture that they are written into."""

import json
import os
from xml.etree import ElementTree

import pytest
from PIL import Image

from checkout import command, needs_tools
from line_runs import LINE, contents, train
from net_text import layer, net_of, source, write_file

pytestmark = needs_tools

# As a prototxt spells them: Latin-1, half a character, a surrogate, U+2028, and control characters.
NAMES = [r"caf\351", r"caf\303", r"\355\240\200", r"a\342\200\250b", r"a\tb\n\001"]
NAMED = LINE + "".join(layer("Power", "t", name) for name in NAMES)


def train_quietly(*flags, settings="max_iter: 2 display: 1"):
    """The log has the names as they are, so it is not text."""
    return train(settings, "-minloglevel", "1", "-metrics", "m.jsonl", *flags, net=NAMED)


def test_metrics_are_json_whatever_the_names():
    train_quietly()
    outputs = json.loads(contents("m.jsonl").split(b"\n")[0].decode())["outputs"]
    assert set(outputs) == {"loss", r"caf\xe9", r"caf\xc3", r"\xed\xa0\x80", "a\u2028b", "a\tb\n\1"}


def test_stored_metrics_with_names_that_are_not_utf8_are_continued():
    train_quietly()
    stored = b'{"iteration": 1, "phase": "train", "seconds": 70.5, "loss": null, '
    stored += b'"outputs": {"caf\xe9": 1, "caf\xe8": [1, 2]}}\n'
    write_file("m.jsonl", stored)
    train_quietly("-snapshot", "latest")
    assert contents("m.jsonl").startswith(stored)
    assert json.loads(contents("m.jsonl")[len(stored) :])["seconds"] >= 70.5


def test_metrics_that_another_program_has_rewritten_are_continued():
    train_quietly()
    write_file("m.jsonl", '{"seconds":3,"iteration":1}\r\n{"seconds":4,"iteration":2}\r\n')
    train_quietly("-snapshot", "latest")
    lines = contents("m.jsonl").split(b"\n")[:-1]
    assert [json.loads(line)["iteration"] for line in lines] == [1, 2]


def test_a_plot_is_well_formed():
    pytest.importorskip("matplotlib")
    train_quietly()
    other = write_file(os.fsdecode(b"\xe9.jsonl"), contents("m.jsonl"))
    command("plot", "-output", "curves.svg", "m.jsonl", other)
    texts = {element.text for element in ElementTree.parse("curves.svg").iter()}
    assert {r"a\u2028b", r"a\tb\n\x01", r"\xe9.jsonl: train"} <= texts


def test_a_summary_has_one_line_for_each_layer():
    write_file("net.prototxt", NAMED)
    lines = command("summary", "-model", "net.prototxt", "-minloglevel", "1").stdout.split("\n")
    assert [number for number, line in enumerate(lines) if " Power " in line] == [4, 5, 6, 7, 8]
    assert lines[8].startswith(r"a\tb\n\x01 ")


def test_a_timing_has_one_line_for_each_step_and_its_files_are_json():
    softmaxes = "".join(layer("Softmax", "x", name) for name in NAMES)
    write_file("net.prototxt", f'name: "{NAMES[0]}" ' + source("x", 1, 2) + softmaxes)
    words = ["-iterations", "1", "-json", "t.json", "-trace", "trace.json", "-minloglevel", "2"]
    lines = command("time", "-model", "net.prototxt", *words).stdout.split("\n")
    names = [line.split(" ")[0] for line in lines]
    assert names[2:7] == [r"caf\xe9", r"caf\xc3", r"\xed\xa0\x80", "a\u2028b", r"a\tb\n\x01"]
    assert json.loads(contents("t.json"))["net"] == r"caf\xe9"
    events = json.loads(contents("trace.json"))["traceEvents"]
    assert {r"caf\xe9", "a\tb\n\1"} <= {event["args"]["step"] for event in events}


def test_a_prediction_has_three_fields():
    net_of(source("x", 1, 1, 1, 1) + layer("Scale", "x", "y")).save("w.caffemodel")
    Image.new("L", (1, 1), 7).save("a\tb\n.png")
    write_file("names.txt", b"n01\tcaf\xe9\x1b\n")
    words = ["-model", "net.prototxt", "-weights", "w.caffemodel", "-labels", "names.txt"]
    fields = command("predict", *words, "a\tb\n.png").stdout.split("\t")
    assert fields == [r"a\tb\n.png", "7.0000", r"n01\tcaf\xe9\x1b" + "\n"]
