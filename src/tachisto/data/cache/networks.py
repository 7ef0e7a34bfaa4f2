"""Keeps a network as it was converted for the inference engine."""

from collections.abc import Callable

from tachisto.data.cache.entries import claimed_entry, make_room, read_sealed, write_sealed


def cached_network(key: str, convert: Callable[[], bytes]) -> bytes:
    with claimed_entry("networks", key) as entry:
        if (converted := read_sealed(entry / "network")) is None:
            converted = convert()
            if make_room(entry, len(converted)):
                write_sealed(entry / "network", converted)
    return converted
