"""The recipe list, its small models and their expectations."""

from tflopt.recipes.sketch import Sketch, int8

__all__ = ["Sketch", "int8"]
