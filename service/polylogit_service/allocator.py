"""Keeping freed memory for reuse, since faulting it in again is slow, above all in a virtual machine."""

_BLOCK_BYTES = 30 * 2**20  # glibc ignores blocks past 32 MiB


def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system until it has seen one freed; then it keeps twice that."""
    bytes(_BLOCK_BYTES)  # never touched, so never resident
