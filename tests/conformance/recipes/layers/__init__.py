"""Group `layers`. Importing a module adds its recipes."""

from . import (  # noqa: F401
    convolution,
    dense,
    elementwise,
    losses,
    movement,
    normalization,
    pooling,
    recurrence,
    sources,
)
