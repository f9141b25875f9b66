"""Progress bars for long jobs."""

from collections.abc import Iterable

from tqdm import tqdm


def progress_bar(total: int, label: str, unit: str, items: Iterable | None = None) -> tqdm:
    """A bar on standard error that shows only on a terminal. Iterate over it, or call `update`."""
    return tqdm(items, label, total, unit=unit, unit_scale=total > 999, leave=False, disable=None)
