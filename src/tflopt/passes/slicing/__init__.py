"""Merges and removes slices, pads, gathers, joins and broadcasts."""
