"""Recognizes layer, group, instance and RMS normalization, and writes them cheaply."""
