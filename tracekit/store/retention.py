"""Removes the traces that have outlived the retention setting, a little at a time."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracekit.store.store import Store


def apply_retention(store: "Store") -> None:
    """Never raises, and costs next to nothing unless a look is due."""
