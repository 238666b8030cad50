"""Constant scales and shifts: merges them, and folds them into the layers around them."""
