#!/usr/bin/env bash
# Checks the virtual environment named, into which Doppio was installed, from outside the checkout:
# its tools and its package train LeNet, on OpenCL and without any driver. It must have none of the
# extras yet, and gets them on the way.
set -euo pipefail
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PATH=$(realpath "$1")/bin:$PATH
unset PYTHONPATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Without this program NVIDIA's kernels would still be built, but one at a time.
"$(python -c 'import caffe; print(*caffe.__path__)')/lib/caffe_compiler" </dev/null

example=examples/fashion_mnist
images=/usr/share/datasets/fashion-mnist
mkdir -p $example no_drivers
cp "$checkout/$example/lenet.prototxt" $example
sed 's/^max_iter: .*/max_iter: 200/; s/^test_interval: .*/test_interval: 200/' \
  "$checkout/$example/lenet_solver.prototxt" >solver.prototxt
convert_mnist_data $images/train-{images-idx3,labels-idx1}-ubyte.gz $example/train_lmdb
convert_mnist_data $images/t10k-{images-idx3,labels-idx1}-ubyte.gz $example/test_lmdb

train() {
  caffe train -solver solver.prototxt "$@" 2>&1 | tee train.log | tail -n 4
  awk '/Test net output .* accuracy = / { accuracy = $NF } END { exit accuracy < 0.75 }' train.log
}
train -gpu 0
export OCL_ICD_VENDORS=$work/no_drivers
train

python - <<'END'
import caffe

solver = caffe.get_solver("solver.prototxt")
solver.step(100)
solver.test_nets[0].share_with(solver.net)
assert solver.test_nets[0].forward()["accuracy"] > 0.6
END

# The command reaches this environment's Python: for a layer, and for a part written in it.
cat >answer.py <<'END'
import caffe

class Answer(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[0] = 42
END
echo 'layer { name: "a" type: "Python" top: "a" python_param { module: "answer" layer: "Answer" } }' \
  >answer.prototxt
PYTHONPATH=. caffe time -model answer.prototxt -phase TEST -iterations 1

# From folders of pictures to named classes.
python - <<'END'
import pathlib

for name, grey in (("dark", 0), ("light", 200)):
    pathlib.Path("photos", name).mkdir(parents=True)
    for number in range(20):
        pixels = bytes([grey + number] * 28 * 28)
        pathlib.Path("photos", name, f"{number}.pgm").write_bytes(b"P5 28 28 255\n" + pixels)
END
finetune() {
  caffe finetune -weights $example/lenet_iter_200.caffemodel -data photos -epochs 3 "$@" 2>&1 |
    tee finetune.log | tail -n 3
}
finetune -output plain
grep -F 'doppio-caffe[plot]' finetune.log
caffe predict -weights plain/best.caffemodel -top 1 photos/light/0.pgm | grep 'light$'

# Every kind of database, and every type of picture that is built in.
printf 'dark/0.pgm 0\nlight/0.pgm 1\n' >list.txt
for backend in lmdb leveldb; do
  for type in jpg png tiff webp bmp; do
    convert_imageset -backend $backend -encoded -encode_type $type photos/ list.txt $backend.$type
    compute_image_mean -backend $backend $backend.$type 2>&1 | grep -E 'channel.*: (99|100)(\.|$)'
  done 2>/dev/null
done

pip install --quiet --disable-pip-version-check 'doppio-caffe[all]'
finetune -output tuned
test -s tuned/curves.png
caffe draw -model $example/lenet.prototxt -output lenet.dot
grep -q Convolution lenet.dot
caffe export -weights tuned/best.caffemodel -output tuned.onnx
caffe predict -model tuned.onnx -top 1 photos/dark/0.pgm | grep 'dark$'
