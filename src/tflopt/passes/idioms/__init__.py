"""Roundabout spellings that converters leave."""
