#!/usr/bin/env python3
"""Answers requests on several threads, in batches, with one copy of the weights.

    service.py deploy.prototxt --weights net.caffemodel <samples.txt

Each line of the input holds the numbers of one sample, and gets a line with the net's output.
"""

import argparse
import queue
import sys
import threading
from concurrent.futures import Future

import numpy as np
from numpy.typing import ArrayLike, NDArray

import caffe

Floats = NDArray[np.float32]


class Service:
    """Serves a net with one input, whose first output has a row for each sample."""

    def __init__(self, model: str, weights: str | None, workers: int, most_samples: int) -> None:
        nets = [caffe.Net(model, caffe.TEST, weights=weights)]
        for _ in range(workers - 1):
            nets.append(caffe.Net(model, caffe.TEST))
            nets[-1].share_with(nets[0])
        self._input, self._output = nets[0].inputs[0], nets[0].outputs[0]
        self._sample_shape = tuple(nets[0].blobs[self._input].shape)[1:]
        self._most_samples = most_samples
        self._requests: queue.SimpleQueue[tuple[Floats, Future[Floats]]] = queue.SimpleQueue()
        for net in nets:
            for size in range(1, most_samples + 1):  # The warm-up: each shape's first pass is slow.
                net.run({self._input: np.zeros((size, *self._sample_shape), np.float32)})
            threading.Thread(target=self._work, args=[net], daemon=True).start()

    def submit(self, sample: ArrayLike) -> Future[Floats]:
        """From any thread. A sample of the wrong size is refused here, before it joins a batch."""
        answer: Future[Floats] = Future()
        self._requests.put((np.array(sample, np.float32).reshape(self._sample_shape), answer))
        return answer

    def _next_batch(self) -> list[tuple[Floats, Future[Floats]]]:
        """Waits for one request, and takes along those that are waiting already."""
        batch = [self._requests.get()]
        while len(batch) < self._most_samples:
            try:
                batch.append(self._requests.get_nowait())
            except queue.Empty:
                break
        return [request for request in batch if request[1].set_running_or_notify_cancel()]

    def _work(self, net: caffe.Net) -> None:
        while True:
            if not (batch := self._next_batch()):
                continue
            samples, answers = zip(*batch, strict=True)
            try:
                rows = net.run({self._input: np.stack(samples)})[self._output]
            except caffe.Error as error:
                for answer in answers:
                    answer.set_exception(error)
            else:
                for answer, row in zip(answers, rows, strict=True):
                    answer.set_result(row)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", help="a prototxt or an ONNX file")
    parser.add_argument("--weights", help="for a prototxt")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=8, help="the most samples in a batch")
    parser.add_argument("--gpu", type=int, help="the OpenCL device; the CPU by default")
    args = parser.parse_args()

    caffe.set_threads(1)
    if args.gpu is not None:
        caffe.set_device(args.gpu)
        caffe.set_mode_gpu()
    service = Service(args.model, args.weights, args.workers, args.batch)
    answers = [service.submit(line.split()) for line in sys.stdin]
    for answer in answers:
        print(*answer.result().ravel())


if __name__ == "__main__":
    main()
