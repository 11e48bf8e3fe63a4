"""The models and selections of a study, from specs, import paths and scikit-learn objects."""

from gpu_ids.candidates.candidate import MODEL, SELECTOR, Candidate, Description
from gpu_ids.candidates.lineup import Given, Lineup, candidates_of

__all__ = ["MODEL", "SELECTOR", "Candidate", "Description", "Given", "Lineup", "candidates_of"]
