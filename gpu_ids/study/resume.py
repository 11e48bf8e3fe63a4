"""Check that a folder holds the very study that ``--resume`` is asked to finish."""

from dataclasses import asdict, replace
from pathlib import Path

from gpu_ids.candidates import Lineup
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import as_json
from gpu_ids.store import folder
from gpu_ids.study_options import Study
from gpu_ids.version import __version__

_MIXED_THREADS = "this run was resumed with another number of threads"


def earlier_facts(path: Path, study: Study, lineup: Lineup) -> Facts | None:
    """The facts of the run in the folder, or None if it has no run.

    It raises ``InputError`` if that run had other options, other estimators or another release.
    """
    if not (path / "run.json").exists():
        folder.check_unused(path)
        return None
    facts = folder.read_facts(path)
    if not facts.data.fingerprint or facts.versions.get("gpu-ids") != __version__:
        raise InputError(
            f"{path}: another release of gpu-ids began it. Finish it with that release, or choose "
            "another --out."
        )
    before, now = asdict(facts.study), asdict(study)
    del now["avoided"]  # it is not known until the flows are read, and is checked with them
    del now["threads"]  # it follows the machine, and changes only the times
    if study.follows_size:  # these follow from the flows too
        for key in ("folds", "selection_rows", "quadratic_test_rows"):
            del now[key]
    changed = [
        f"{key} was {before[key]}, and is {value}"
        for key, value in now.items()
        if as_json(before[key]) != as_json(value)
    ]
    for stored, given in ((facts.selections, lineup.selections), (facts.models, lineup.models)):
        changed += [
            f"{label} has other parameters or code"
            for label, candidate in given.items()
            if (was := stored.get(label))
            and (was.spec, was.foreign) != (candidate.spec, candidate.description.foreign)
        ]
    if changed:
        raise InputError(
            f"{path}: the study has changed ({join_truncated(changed, 3)}). Give the same options, "
            "or choose another --out."
        )
    return facts


def check_same_data(path: Path, earlier: Facts, facts: Facts) -> None:
    """Raise ``InputError`` unless the flows are those that the earlier run was studying."""
    if _digests(earlier) != _digests(facts):
        raise InputError(
            f"{path}: the data has changed since that run began. Give the same files and the same "
            "options for their columns and labels, or choose another --out."
        )
    if earlier.study.avoided != facts.study.avoided:
        raise InputError(
            f"{path}: on these flows, auto and a backend that is named run different models. "
            "Give the same --backend, or choose another --out."
        )


def resumed_facts(earlier: Facts, facts: Facts, keeps_times: bool) -> Facts:
    """The new facts, with the earlier start and a note for each change in the number of threads.

    ``keeps_times`` says whether any of the earlier run's outcomes is being kept.
    """
    notes = list(facts.notes)
    if keeps_times:
        notes += [note for note in earlier.notes if note.startswith(_MIXED_THREADS)]
        if earlier.threads != facts.threads:
            notes.append(
                f"{_MIXED_THREADS} ({earlier.threads}, then {facts.threads}), so its times and "
                "savings mix the two; run it afresh for times that can be compared"
            )
    return replace(facts, started=earlier.started, notes=notes)


def _digests(facts: Facts) -> list[str | None]:
    return [facts.fingerprint, *(file.sha256 for file in facts.files)]
