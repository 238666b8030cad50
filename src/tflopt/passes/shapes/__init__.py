"""Fixes shapes, states them, and removes the arithmetic that computes them."""
