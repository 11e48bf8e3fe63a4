"""Check, before any fit, that the workers can load the user's own estimators."""

from dataclasses import dataclass

from gpu_ids.candidates import Candidate, Lineup
from gpu_ids.errors import InputError
from gpu_ids.execution.workers import Workers
from gpu_ids.pipeline.table import Table
from gpu_ids.study_options import Study


@dataclass(frozen=True)
class LoadUnit:
    """Import and build one candidate on a worker."""

    study: Study
    backend: str
    candidate: Candidate

    def run(self, table: Table) -> None:
        self.candidate.example()


def check_estimators_load(workers: Workers, study: Study, lineup: Lineup) -> None:
    """Raise ``InputError`` if a worker cannot import or build one of the user's estimators."""
    foreign = [candidate for candidate in lineup.every() if candidate.description.foreign]
    for worker in dict.fromkeys(workers.names()):
        for candidate in foreign:
            future = workers.submit(worker, LoadUnit(study, study.backends[0], candidate))
            # A worker that is lost is no fault of the estimator; the schedule deals with that.
            if not future.exception() and (outcome := future.result()).status == "failed":
                raise InputError(
                    f"{candidate.label} cannot be loaded where the study runs ({outcome.reason}). "
                    "Install its module there, or run from the folder that holds its file."
                )
