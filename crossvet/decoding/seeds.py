"""Seeds that depend on what is asked, never on its place in a file or a batch."""

from crossvet.files import digest


def derive_seed(*parts: int | str) -> int:
    """31 bits, which every engine accepts."""
    return int(digest(parts), 16) % 2**31
