"""caffe.Classifier."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from . import io
from ._image_scorer import ImageScorer
from ._typing import Array, Floats, Path


class Classifier(ImageScorer):
    """Scores whole images: resizes them to `image_dims`, crops them to the net's input, and runs.

    `mean`, `input_scale`, `raw_scale` and `channel_swap` are as in `io.Transformer`.
    """

    def __init__(
        self,
        model_file: Path,
        pretrained_file: Path,
        image_dims: Sequence[int] | None = None,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(
            model_file,
            pretrained_file,
            mean=mean,
            input_scale=input_scale,
            raw_scale=raw_scale,
            channel_swap=channel_swap,
        )
        self.image_dims = self.crop_dims if image_dims is None else image_dims

    def predict(self, inputs: Iterable[Array], oversample: bool = True) -> Floats:
        """A row of scores for each image: the mean over ten crops, or those of the central one."""
        images = [io.resize_image(image, self.image_dims) for image in inputs]
        crops = io.oversample(images, self.crop_dims)
        if not oversample:
            return self._score(crops[4::10])
        mean: Floats = self._score(crops).reshape(len(images), 10, -1).mean(axis=1)
        return mean
