"""examples/transformers: from ONNX, through training, to a model that ONNX Runtime agrees with."""

import itertools
import pathlib
import re
import sys

import huggingface_hub
import pytest
from onnx_graphs import write_model

from checkout import ROOT, command, needs_tools, run
from photos import photo, save
from small_nets import BUILD

pytestmark = needs_tools
EXAMPLES = ROOT / "examples/transformers"


def printed(name, output):
    return float(re.search(f"{name}: (.*)", output)[1])


def test_a_bert_learns_to_tell_food_from_weather():
    try:
        model, tokenizer = (
            huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
            for name in ("onnx/model.onnx", "tokenizer.json")
        )
    except OSError as error:
        pytest.skip(f"Xenova/all-MiniLM-L6-v2 cannot be downloaded: {error}")
    words = {
        "food": ["bread", "cheese", "soup", "rice", "apples", "pasta", "butter", "cake"],
        "weather": ["rain", "snow", "fog", "thunder", "sunshine", "hail", "wind", "frost"],
    }
    rows = [
        f"{label},{opening} {word}"
        for label, opening in itertools.product(
            words, ["we had", "some", "no more", "such", "all that"]
        )
        for word in words[label]
    ]
    pathlib.Path("texts.csv").write_text("\n".join(["label,text", *rows]))
    command("import", "-model", model, "-output", "bert.prototxt")
    files = ["bert.prototxt", "bert.caffemodel", tokenizer, "texts.csv", "tuned.onnx"]
    output = run(sys.executable, EXAMPLES / "finetune_text.py", *files).stdout
    assert printed("accuracy", output) > 0.9
    assert printed("ONNX Runtime", output) < 1e-4


def test_a_vit_is_tuned_and_exported():
    graph = """
    vit (float[1, 3, 16, 16] x) => (float[1, 5] y) <int64[3] rows = {1, 8, 16}, int64 first = {0}> {
        patches = Conv <strides = [4, 4]> (x, patch)
        flat = Reshape(patches, rows)
        turned = Transpose <perm = [0, 2, 1]> (flat)
        tokens = Concat <axis = 1> (token, turned)
        q = LayerNormalization(tokens, gain)
        k = Transpose <perm = [0, 2, 1]> (q)
        scores = MatMul(q, k)
        shares = Softmax(scores)
        attended = MatMul(shares, q)
        pooled = Gather <axis = 1> (attended, first)
        y = Gemm <transB = 1> (pooled, head)
    }"""
    write_model(graph, {"patch": (8, 3, 4, 4), "token": (1, 1, 8), "gain": (8,), "head": (5, 8)})
    for number in range(20):
        save(f"photos/{number % 2}/{number}.png", photo(24, 32, number))
    pathlib.Path("build").symlink_to(BUILD)
    script = EXAMPLES / "finetune_pictures.py"
    result = run(sys.executable, script, "model.onnx", "photos", "tuned", "-epochs", 2)
    assert printed("ONNX Runtime", result.stdout) < 1e-4
    assert re.findall("No weights in .* for (.*);", result.stderr) == ['"new_scores"']
