"""Runs in folders, and their reports."""

from dataclasses import fields
from pathlib import Path

from gpu_ids.data.sources import PathLike
from gpu_ids.errors import InputError
from gpu_ids.harness.folder import AS_PUBLISHED, Results, check_unused, claimed, read_run, write_run


class Run(Results):
    """A study's results, as its folder holds them."""

    def save(self, folder: PathLike) -> Path:
        """Write the files and the report. A folder that already holds a run is refused."""
        path = Path(folder).expanduser()
        for run, own in ((self, path), (self.as_published, path / AS_PUBLISHED)):
            if run:
                check_unused(own)
                with claimed(own):
                    check_unused(own)
                    write_run(run, own)
        write_report(self, out=path)
        return path


def as_run(results: Results) -> Run:
    return Run(*(getattr(results, field.name) for field in fields(results)))


def load_run(folder: PathLike) -> Run:
    """What ``bench`` or ``reproduce`` stored, in this release or an earlier one."""
    return as_run(read_run(Path(folder).expanduser()))


def write_report(*runs: Results | PathLike, out: PathLike | None = None) -> Path:
    """Write ``report.html``, its figures and its tables; with several runs, side by side.

    They go to ``out``; or else to the one run's own folder, or for several to ``comparison``.
    """
    from gpu_ids.report.page import write_page

    found = [run if isinstance(run, Results) else load_run(run) for run in runs]
    if not found:
        raise InputError("no run was given. Name a run folder.")
    folder = out or ("comparison" if found[1:] else found[0].folder)
    if folder is None:
        raise InputError("this run has no folder yet. Give out=.")
    return write_page(found, Path(folder).expanduser())
