"""Loops, branches, calls and recurrent layers."""
