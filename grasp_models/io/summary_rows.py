"""The rows that a spreadsheet adds to a table: totals anywhere, and other statistics at its foot."""

import re
from collections import Counter
from collections.abc import Iterable

_WORDS = ("total", "sum", "mean", "average", "avg", "median", "min", "max", "std", "stdev", "count")
_STATISTIC = rf"(?:grand |sub-?)?(?:{'|'.join(_WORDS)})(?:s|imum|mary)?"
_TOTAL = re.compile(r"(grand |sub-?)?totals?")
_FOOTER = re.compile(rf"{_STATISTIC}( .*)?")
_NOT_LETTERS = bytes(code for code in range(256) if not bytes([code]).isalpha())


def may_hold_summary(text: bytes) -> bool:
    """False for nearly every text without a summary row, and far quicker than `summary_rows`."""
    letters = text.translate(None, _NOT_LETTERS).lower()
    return any(word.encode() in letters for word in _WORDS)


def summary_rows(records: Iterable[tuple[int, list[str]]]) -> dict[int, str]:
    """Each summary's label, by its line. A row's label is its first cell that is not empty.

    "Total" is one anywhere, as is "mug Average" below "mug". A word like "Max" may also be a name, so it
    counts only where no ordinary row follows it and no other row has it.
    """
    found: dict[int, str] = {}
    footer: dict[int, str] = {}
    uses: Counter[str] = Counter()
    group = ""
    for line, cells in records:
        if not (cell := next(filter(None, cells), "")):
            continue
        label = " ".join(re.sub(r"[:.*=#]", " ", cell.lower()).split())
        of_group = label.startswith(f"{group} ") and re.fullmatch(_STATISTIC, label[len(group) + 1 :])
        if of_group or _TOTAL.fullmatch(label):
            found[line] = cell
        elif _FOOTER.fullmatch(label):
            footer[line] = cell
            uses[cell] += 1
        else:
            group = label
            footer.clear()
    return found | {line: cell for line, cell in footer.items() if uses[cell] == 1}
