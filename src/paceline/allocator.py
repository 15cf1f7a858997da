"""A hint to the C allocator."""

from functools import cache


@cache
def reuse_large_blocks() -> None:
    """Having once freed a block this large, glibc reuses smaller ones and does not map each one anew."""
    bytes(16 << 20)
