"""Fuses and decomposes activation functions."""
