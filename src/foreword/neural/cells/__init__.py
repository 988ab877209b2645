"""Architectures. Each module here defines `Cell`, and its name is a value of `--model`."""

import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))
