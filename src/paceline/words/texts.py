"""Text from outside, made fit to keep."""


def as_text(name: str) -> str:
    """A file's name or a command's argument may hold bytes that are not text, and so could not be stored."""
    return name.encode(errors="replace").decode()
