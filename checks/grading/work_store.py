"""Keep the students' code in a marks folder, so that it can be marked without the download."""

from collections.abc import Iterable
from pathlib import Path

from checks.files import write_atomically
from checks.grading.folder import delete_all_except
from checks.grading.folder_layout import WORK_DIR, digest
from checks.grading.submitted_code import SubmittedCode


class WorkStore:
    """Each piece of code is a file, which is named after its digest."""

    def __init__(self, out: Path) -> None:
        self._folder = out / WORK_DIR

    def load(self, work_digest: str) -> SubmittedCode:
        return SubmittedCode.from_bytes(self._path(work_digest).read_bytes())

    def save(self, code: SubmittedCode) -> str:
        """Store the code, and return its digest."""
        data = code.to_bytes()
        work_digest = digest(data)
        if not self._path(work_digest).exists():
            write_atomically(self._path(work_digest), data)
        return work_digest

    def combine(self, work_digests: list[str]) -> str:
        """Merge a student's stored submissions, given the oldest first. Return the new digest."""
        *earlier, newest = work_digests
        if not earlier:
            return newest
        return self.save(self.load(newest).with_earlier_files(map(self.load, earlier)))

    def keep_only(self, work_digests: Iterable[str]) -> None:
        names = {self._path(work_digest).name for work_digest in work_digests}
        delete_all_except(self._folder, "*.json", names)

    def _path(self, work_digest: str) -> Path:
        return self._folder / f"{work_digest}.json"
