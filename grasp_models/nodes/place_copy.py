"""A copy of the place file, which a replay may teach without changing the robot's own."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory


class PlaceCopy:
    """`path` has the original's name, and exists if that does. It is removed with this object."""

    def __init__(self, original: str) -> None:
        self.original, self._folder = original, TemporaryDirectory(prefix="copy_of_place_")
        source = Path(original).expanduser()
        self.path = Path(self._folder.name, source.name)
        if source.exists():
            shutil.copyfile(source, self.path)
