"""What Classifier and Detector share."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ._layer import TEST
from ._net import Net
from ._typing import Array, Floats, Path
from .io import Transformer


class ImageScorer(Net):
    """A trained net whose first input takes images, prepared by `transformer`."""

    def __init__(
        self,
        model_file: Path,
        pretrained_file: Path,
        *,
        mean: ArrayLike | None,
        input_scale: float | None,
        raw_scale: float | None,
        channel_swap: Sequence[int] | None,
    ) -> None:
        super().__init__(model_file, TEST, weights=pretrained_file)
        name = self.inputs[0]
        shape = self.blobs[name].shape
        self.crop_dims = np.array(shape[2:])
        self.transformer = Transformer({name: shape})
        self.transformer.set_transpose(name, (2, 0, 1))
        if mean is not None:
            self.transformer.set_mean(name, mean)
        if input_scale is not None:
            self.transformer.set_input_scale(name, input_scale)
        if raw_scale is not None:
            self.transformer.set_raw_scale(name, raw_scale)
        if channel_swap is not None:
            self.transformer.set_channel_swap(name, channel_swap)

    def _score(self, images: Iterable[Array]) -> Floats:
        """The first output, with a row for each image."""
        name = self.inputs[0]
        samples = np.array([self.transformer.preprocess(name, image) for image in images])
        return self.forward_all(None, **{name: samples})[self.outputs[0]]
