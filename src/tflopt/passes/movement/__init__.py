"""Shortens chains of operators that only move data."""
