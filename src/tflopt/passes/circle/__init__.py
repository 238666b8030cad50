"""Circle's own operators."""
