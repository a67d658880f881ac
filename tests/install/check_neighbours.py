"""Checks that the wheel keeps to itself, beside packages that carry some of the same libraries."""

import pathlib
import subprocess
import sys
import tempfile

START = """
import numpy as np
x = np.arange(12, dtype=np.float32).reshape(4, 3)
"""
# For each package, some work that goes through its native libraries, and an error that they throw.
WORK = {
    "caffe": """
import caffe, caffe.export
net = caffe.Net("net.prototxt", caffe.TEST)
net.save_hdf5("weights.h5")
net.params["y"][0].data[...] = 0
net.load_hdf5("weights.h5")
assert (net.forward(x=x)["y"] == x.sum(1, keepdims=True)).all()
open("net.onnx", "wb").write(caffe.export.to_onnx(net).SerializeToString())
assert caffe.enumerate_devices(silent=True) > 0
raises(caffe.Error, caffe.Net, "absent.prototxt", caffe.TEST)
""",
    "cv2": """
import cv2
pixels = x.astype(np.uint8)
for kind in (".png", ".tiff", ".jpg", ".webp"):
    assert cv2.imdecode(cv2.imencode(kind, pixels)[1], cv2.IMREAD_GRAYSCALE).shape == (4, 3)
raises(cv2.error, cv2.resize, pixels, (0, 0))
""",
    "h5py": """
import h5py
with h5py.File("weights.h5") as file:
    assert (file["data/y/0"][...] == 1).all()
raises(OSError, h5py.File, "net.prototxt")
""",
    "onnxruntime": """
import onnxruntime
(y,) = onnxruntime.InferenceSession("net.onnx").run(None, {"x": x})
assert (y == x.sum(1, keepdims=True)).all()
raises(Exception, onnxruntime.InferenceSession, "net.prototxt")
""",
    "torch": """
import torch
assert (torch.ones(300, 300) @ torch.ones(300, 300)).mean() == 300
raises(RuntimeError, torch.mm, torch.ones(2, 3), torch.ones(2, 3))
""",
}
RAISES = """
def raises(kind, function, *arguments):
    try:
        function(*arguments)
    except kind:
        return
    raise AssertionError(f"{function} raised nothing")
"""
NET = """
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [4, 3] } } }
layer { name: "y" type: "InnerProduct" bottom: "x" top: "y"
        inner_product_param { num_output: 2 weight_filler { value: 1 } } }
"""
NEW_LIBRARIES = """
import pathlib, numpy

def libraries():
    paths = [line.split()[-1] for line in pathlib.Path("/proc/self/maps").read_text().splitlines()]
    return {path.split("/")[-1] for path in paths if ".so" in path and "lib-dynload" not in path}

before = libraries()
import caffe
caffe.Net("net.prototxt", caffe.TEST).forward()
print(*libraries() - before)
"""
# The last two are parts of the C library.
EXPECTED_LIBRARIES = ("_caffe.", "libcaffe.", "libOpenCL-", "libgomp-", "libdl", "librt")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "net.prototxt").write_text(NET)

        def run(program: str) -> str:
            return subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)

        loaded = run(NEW_LIBRARIES).split()
        assert "libcaffe.so" in loaded, loaded
        assert all(name.startswith(EXPECTED_LIBRARIES) for name in loaded), loaded
        for other in list(WORK)[1:]:
            for first, second in (("caffe", other), (other, "caffe")):
                run(START + RAISES + WORK[first] + WORK[second] + WORK[first])
                print(f"{first}, then {second}: passed")


if __name__ == "__main__":
    main()
