"""Where parts belong: the tolerance, the taught place, and what a cell remembers from part to part."""
