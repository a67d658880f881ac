"""Packages that only some features need, which the extras of doppio-caffe bring."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Put around imports, it makes the error for a missing package say what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise ModuleNotFoundError(
            f"{feature} needs the Python package {package}. Install it with: "
            f"{sys.executable} -m pip install 'doppio-caffe[{extra}]'",
            name=package,
        ) from None
