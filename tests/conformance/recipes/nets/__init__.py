"""Group `nets`. Importing a module adds its recipes."""

from . import legacy, models, passes, wiring  # noqa: F401
