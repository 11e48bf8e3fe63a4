"""A run's folder while the run lasts: claimed by one process, with each unit's outcome on disk."""

import hashlib
import json
import shutil
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpu_ids import archive
from gpu_ids.errors import InputError, some
from gpu_ids.harness import folder
from gpu_ids.harness.plan import Key
from gpu_ids.harness.study import Study
from gpu_ids.harness.units import Cleaned, Fitted, Subset
from gpu_ids.harness.workers import Outcome
from gpu_ids.prepare.cleaning import Cleaning, Column, Profile
from gpu_ids.version import __version__

PROGRESS = ".progress"
_KINDS = {k.__name__: k for k in (Key, Outcome, Cleaned, Cleaning, Column, Profile, Subset, Fitted)}


class Journal:
    def __init__(self, path: Path, synthetic: bool) -> None:
        self._path, self._synthetic = path, synthetic

    def outcomes(self) -> dict[Key, Outcome]:
        """Those of an earlier run. Failures get another try, as does a file that is damaged."""
        found = {}
        for file in (self._path / PROGRESS).glob("*.zip"):
            with suppress(Exception), zipfile.ZipFile(file) as stored:
                key, outcome = archive.unpack(stored, _KINDS)
                if outcome.status != "failed":
                    found[key] = outcome
        return found

    def keep(self, key: Key, outcome: Outcome) -> None:
        folder.replace_file(self._file(key), archive.pack([key, outcome]))

    def forget(self, key: Key) -> None:
        self._file(key).unlink(missing_ok=True)

    def list_rows(self, rows: Iterable[dict[str, Any]]) -> None:
        frame = folder.results_frame(list(rows), self._synthetic)
        folder.replace_file(self._path / "results.csv", folder.as_csv(frame))

    def append_row(self, row: dict[str, Any]) -> None:
        file, frame = self._path / "results.csv", folder.results_frame([row], self._synthetic)
        with folder.writing(file), file.open("a", encoding="utf-8", newline="") as results:
            results.write(folder.as_csv(frame, header=False))

    def clear(self) -> None:
        shutil.rmtree(self._path / PROGRESS, ignore_errors=True)

    def _file(self, key: Key) -> Path:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
        return self._path / PROGRESS / f"{name}.zip"


def earlier_info(path: Path, study: Study) -> dict[str, Any] | None:
    """The ``run.json`` that ``--resume`` goes on from, if the folder has one of this study."""
    if not (path / "run.json").exists():
        folder.check_unused(path)
        return None
    info, now = folder.read_info(path), json.loads(folder.as_json(asdict(study)))
    if "fingerprint" not in info or info["versions"]["gpu-ids"] != __version__:
        raise InputError(f"{path}: another release of gpu-ids began it. Choose another --out.")
    del now["avoided"]  # it is not known until the flows are read, and is checked with them
    if changed := [
        f"{key} was {info['study'].get(key)}, and is {value}"
        for key, value in now.items()
        if info["study"].get(key) != value
    ]:
        raise InputError(
            f"{path}: the study has changed ({some(changed, 3)}). Give the same options, or "
            "choose another --out."
        )
    return info


def check_same_data(path: Path, earlier: dict[str, Any], info: dict[str, Any]) -> None:
    def facts(info: dict[str, Any]) -> list[Any]:
        parts = filter(None, (info["data"], info["test"]))
        checksums = [file["sha256"] for part in parts for file in part["files"]]
        return [checksums, info["features"], info["fingerprint"]]

    if facts(earlier) != facts(info):
        raise InputError(
            f"{path}: the data has changed since that run began. Give the same files and the same "
            "--label, --benign, --keep and --drop, or choose another --out."
        )
    if earlier["study"].get("avoided") != info["study"]["avoided"]:
        raise InputError(
            f"{path}: on these flows, auto and a backend that is named run different models. "
            "Give the same --backend, or choose another --out."
        )
