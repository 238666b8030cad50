"""Text from a model is shown, never obeyed."""


def printable(text: str) -> str:
    """With control characters, and bytes that are no UTF-8, as backslash escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
