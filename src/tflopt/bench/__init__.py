"""Measures models on LiteRT with XNNPACK: whole and side by side, or operator by operator."""
