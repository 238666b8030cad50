"""Chooses the order and the shape in which each tensor is held."""
