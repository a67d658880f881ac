"""caffe.Detector."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import io
from ._image_scorer import ImageScorer
from ._typing import Array, Floats, Path


class Detection(TypedDict):
    """The scores of one window of one image."""

    filename: Path
    window: Array
    prediction: Floats


class Detector(ImageScorer):
    """Scores windows of images as R-CNN does: each is warped to the net's input.

    A window is (ymin, xmin, ymax, xmax). `context_pad` is the width, in the net's input, of a
    border that shows the window's surroundings. The other settings are as in `io.Transformer`.
    """

    def __init__(
        self,
        model_file: Path,
        pretrained_file: Path,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(
            model_file,
            pretrained_file,
            mean=mean,
            input_scale=input_scale,
            raw_scale=raw_scale,
            channel_swap=channel_swap,
        )
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        """Set the width of the border of context."""
        if context_pad and not 0 < 2 * context_pad < self.crop_dims.min():
            raise ValueError(f"context_pad {context_pad} does not fit an input of {self.crop_dims}")
        self.context_pad = context_pad

    def detect_windows(
        self, images_windows: Iterable[tuple[Path, Iterable[Array]]]
    ) -> list[Detection]:
        """Score each window of each (image file, windows) pair."""
        places, crops = [], []
        for filename, windows in images_windows:
            image = io.load_image(filename)
            for window in windows:
                places.append((filename, window))
                crops.append(self.crop(image, window))
        if not crops:
            return []
        return [
            Detection(filename=filename, window=window, prediction=prediction)
            for (filename, window), prediction in zip(places, self._score(crops), strict=True)
        ]

    def crop(self, im: Array, window: ArrayLike) -> Array:
        """Cut a window out. With context, it comes warped, and the mean fills what `im` lacks."""
        first, last = np.reshape(window, (2, 2))
        if not self.context_pad:
            return im[int(first[0]) : int(last[0]), int(first[1]) : int(last[1])]

        size = self.crop_dims
        half = (last - first + 1) / 2
        reach = half * size / (size - 2 * self.context_pad)
        low, high = np.round(first + half - reach), np.round(first + half + reach)
        scale = size / (high - low + 1)
        seen_low, seen_high = np.clip([low, high], 0, im.shape[:2]).astype(int)
        y, x = corner = np.round((seen_low - low) * scale).astype(int)
        height, width = np.minimum(np.round((seen_high - seen_low + 1) * scale), size - corner)

        seen = im[seen_low[0] : seen_high[0], seen_low[1] : seen_high[1]]
        warped = self._mean_image()
        warped[y : y + int(height), x : x + int(width)] = io.resize_image(seen, (height, width))
        return warped

    def _mean_image(self) -> Array:
        """The image that reaches the net as zeros."""
        name = self.inputs[0]
        zeros = np.zeros(self.blobs[name].shape[1:], np.float32)
        return np.atleast_3d(self.transformer.deprocess(name, zeros))
