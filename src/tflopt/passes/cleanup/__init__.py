"""Removes what does nothing, and what is done twice."""
