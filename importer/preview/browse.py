"""One folder of a storage, a page at a time."""

import heapq
from dataclasses import dataclass

from importer.sources.base import Child
from importer.sources.storage import open_storage

PAGE_ENTRIES = 200


@dataclass(frozen=True)
class Item:
    name: str
    is_folder: bool
    size: int | None


@dataclass(frozen=True)
class Folder:
    items: list[Item]  # Folders first, and then by name.
    next_after: str  # Asks for the next page. Empty on the last.


def browse(location: str, confine_to: str, *, after: str = "", page_entries: int = PAGE_ENTRIES) -> Folder:
    children = (child for child in open_storage(location, confine_to).children() if child.name.isprintable())
    page = heapq.nsmallest(page_entries + 1, (c for c in children if _order(c) > after), key=_order)
    items = [Item(name, size is None, size) for name, size in page[:page_entries]]
    return Folder(items, _order(page[-2]) if len(page) > page_entries else "")


def _order(child: Child) -> str:
    return f"{'d' if child.size is None else 'f'}:{child.name}"
