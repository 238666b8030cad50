"""Computes at optimization time what needs no input."""
