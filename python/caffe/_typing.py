"""Names for the types that recur in this package's annotations."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Path: TypeAlias = str | os.PathLike[str]
