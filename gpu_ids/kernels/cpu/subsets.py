"""Small forests for many feature subsets, with their trees spread over the threads."""

import math
from itertools import product

import numpy as np

from gpu_ids.kernels.arithmetic import ONE_VOTE
from gpu_ids.kernels.cpu.forest import tree_keys
from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.kernels.cpu.tree import Workspace, draw_bootstrap, grow_in_place, workspace
from gpu_ids.kernels.cpu.voting import add_votes
from gpu_ids.kernels.edges import BINS, Bins
from gpu_ids.kernels.subsets import BinnedSample, SubsetForests, Subsets
from gpu_ids.threads import in_parallel, spans, thread_count

JOBS_PER_THREAD = 4
"""With fewer forests than this for each thread, a forest's trees are divided among the threads."""


def bootstrap_weights(sample: BinnedSample, trees: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's random key, (folds, trees), and its weight for every row, (folds, trees, n).

    A weight is the row's own weight times the number of times it was drawn. It is 0 in the fold
    that the tree holds out.
    """
    n = len(sample.labels)
    folds = sample.fold_count
    keys = tree_keys(n, sample.classes, folds * trees, seed).reshape(folds, trees)
    weights = np.zeros((folds, trees, n), np.int32)
    for fold in range(folds):
        training_rows = np.flatnonzero(sample.folds != fold).astype(np.int32)
        for key, draws in zip(keys[fold], weights[fold], strict=True):
            draw_bootstrap(training_rows, key, draws)
    weights *= sample.weights.astype(np.int32)
    return keys, weights


def bins_of_codes(codes: np.ndarray) -> Bins:
    """Bins whose values are their own numbers, so that a tree's thresholds apply to the codes."""
    numbers = np.tile(np.arange(BINS, dtype=np.float32), (len(codes), 1))
    return Bins(codes, numbers, numbers, codes.max(axis=1).astype(np.int64) + 1)


class ThreadedSubsetForests(SubsetForests):
    """Histogram forests on the CPU. Each tree votes as soon as it is grown, and is discarded."""

    def _votes(self, subsets: Subsets) -> np.ndarray:
        sample = self.sample
        n = len(self.sample.labels)
        keys, weights = bootstrap_weights(sample, self.trees, self.seed)
        folds = range(sample.fold_count)
        held_out = [np.flatnonzero(sample.folds == fold) for fold in folds]
        held_out_codes = [sample.codes.take(rows, axis=1) for rows in held_out]
        every_bin = bins_of_codes(sample.codes)
        parts = math.ceil(JOBS_PER_THREAD * thread_count() / (len(subsets) * len(folds)))
        jobs = list(product(range(len(subsets)), folds, spans(self.trees, 1, parts)))

        def vote(job: tuple[int, int, slice]) -> np.ndarray:
            number, fold, trees = job
            columns = list(subsets[number])
            bins = Bins(*(array[columns] for array in every_bin))
            found = np.zeros((len(held_out[fold]), sample.classes))
            _grow_and_vote(
                bins,
                sample.labels,
                keys[fold, trees],
                weights[fold, trees],
                math.isqrt(len(columns)),
                self.depth or n,
                workspace(len(columns), n, sample.classes),
                held_out_codes[fold][columns],
                np.empty((2, len(found)), np.uint32),
                np.empty((64, 3), np.int64),
                found,
            )
            return (found.T * ONE_VOTE).astype(np.int64, order="C")

        # The folds lie side by side while they are summed; one gather then restores the order.
        starts = np.cumsum([0, *map(len, held_out)])
        votes = np.zeros((len(subsets), sample.classes, n), np.int64)
        for (number, fold, _), found in zip(jobs, in_parallel(vote, jobs), strict=True):
            votes[number, :, starts[fold] : starts[fold + 1]] += found
        return votes.take(np.argsort(np.concatenate(held_out)), axis=2)


@kernel
def _grow_and_vote(
    bins: Bins,
    labels: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    tries: int,
    depth: int,
    work: Workspace,
    held_out: np.ndarray,
    rows: np.ndarray,
    stack: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Grow a tree for each key, and add its class shares for the ``held_out`` codes to ``votes``.

    Shares are rounded down to whole points of ``ONE_VOTE``, which float64 adds exactly.
    """
    tree = work.tree
    for t in range(len(keys)):
        _, mixed_leaves = grow_in_place(bins, labels, weights[t], keys[t], tries, depth, work)
        for leaf in range(mixed_leaves):
            for c in range(votes.shape[1]):
                points = np.int64(tree.shares[leaf, c] * np.float32(ONE_VOTE))
                tree.shares[leaf, c] = points / ONE_VOTE
        add_votes(tree, held_out, 0, rows[0], rows[1], stack, votes)
