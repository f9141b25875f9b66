"""Progress bars for long jobs."""

from tqdm import tqdm


def progress_bar(total: int, label: str, unit: str) -> tqdm:
    """A bar on standard error that shows only on a terminal, and clears itself."""
    return tqdm(total=total, desc=label, unit=unit, unit_scale=total > 999, leave=False, disable=None)
