"""Pictures for tests."""

import pathlib

import numpy as np
from PIL import Image


def photo(height, width, seed=0):
    """RGB bytes with the soft shapes and the grain of a photograph."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(30, 226, size=(6, 8, 3), dtype=np.uint8))
    soft = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR))
    return (soft + random.integers(-20, 21, size=soft.shape)).astype(np.uint8)


def save(path, pixels, **options):
    """Makes the folders too."""
    pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    picture.save(path, **options)
    return path
