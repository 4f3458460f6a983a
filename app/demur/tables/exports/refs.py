"""Whether a line's refs name its parts, or come round again as the numbers of pallets do."""

MOST_TRIES = 10


def name_parts(refs: int, decisions: int) -> bool:
    """Judged by how many decisions so many different refs have had."""
    return decisions <= MOST_TRIES * refs
