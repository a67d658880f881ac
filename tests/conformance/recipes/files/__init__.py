"""Group `files`. Importing a module adds its recipes."""

from . import data, weights  # noqa: F401
