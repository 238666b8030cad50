"""The passes, in a folder for each family. Importing this package registers them all."""

import importlib
import pkgutil

from tflopt.rewrite.rules import PASSES

# Sorted by name, so that rules are tried in the same order everywhere.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["PASSES"]
