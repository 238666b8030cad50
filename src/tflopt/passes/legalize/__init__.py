"""Rewrites what a target or the user's limits refuse into what they take."""
