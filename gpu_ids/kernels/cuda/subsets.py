"""Small forests for many feature subsets, grown together on the card.

The trees of all the subsets advance one level at a time, so the host waits for the card once per
level, however many subsets there are. They are the same trees as the CPU's.
"""

import numpy as np
from numba import cuda, float32, int64

from gpu_ids.device import Array
from gpu_ids.kernels.arithmetic import ONE_VOTE
from gpu_ids.kernels.cpu.subsets import bins_of_codes, bootstrap_weights
from gpu_ids.kernels.cuda.binning import BinnedRows
from gpu_ids.kernels.cuda.forest import leaf_target
from gpu_ids.kernels.cuda.growing import Grower, trees_that_fit
from gpu_ids.kernels.cuda.jit import kernel
from gpu_ids.kernels.cuda.launch import thread_each_in_groups
from gpu_ids.kernels.subsets import SubsetForests, Subsets


@kernel
def vote_held_out(
    codes: Array,
    folds: Array,
    fold_count: int,
    trees: int,
    nodes: Array,
    shares: Array,
    votes: Array,
) -> None:
    """A thread walks one row down the trees of one subset that were grown without the row's fold.

    The grid is rows × subsets. Roots are numbered by subset, then by fold, then by tree.
    """
    subsets, classes, n = votes.shape
    for row in range(cuda.grid(1), n, cuda.gridsize(1)):
        for subset in range(cuda.blockIdx.y, subsets, cuda.gridDim.y):
            first_root = (subset * fold_count + folds[row]) * trees
            for root in range(first_root, first_root + trees):
                target = leaf_target(nodes, root, codes[row])
                if target < classes:
                    votes[subset, target, row] += ONE_VOTE
                else:
                    for c in range(classes):
                        points = int64(shares[target - classes, c] * float32(ONE_VOTE))
                        votes[subset, c, row] += points


class CardSubsetForests(SubsetForests):
    """Subset forests on the GPU. The sample is uploaded for each batch of subsets."""

    def _batch_size(self, wanted: int) -> int:
        trees = self.sample.fold_count * self.trees
        return trees_that_fit(wanted * trees, len(self.sample.labels), self.device) // trees

    def _votes(self, subsets: Subsets) -> Array:
        sample = self.sample
        device = self.device
        n = len(self.sample.labels)
        keys, weights = bootstrap_weights(sample, self.trees, self.seed)
        weights = device.to_device(weights.reshape(-1, n))
        folds = device.to_device(sample.folds.astype(np.int32))
        bins = bins_of_codes(sample.codes)
        codes = device.to_device(np.ascontiguousarray(sample.codes.T))
        rows = BinnedRows(
            slabs=[(codes, 0)],
            labels=device.to_device(sample.labels.astype(np.uint16)),
            group=None,
            ends=device.to_device(np.stack([bins.low, bins.high])),
            used=device.to_device(bins.used),
        )
        grower = Grower(rows, subsets, sample.classes, self.depth or n, device)
        numbers = np.arange(len(subsets)).repeat(keys.size)
        grown = grower.grow(np.tile(keys.ravel(), len(subsets)), weights, numbers)
        votes = device.xp.zeros((len(subsets), sample.classes, n), np.int64)
        vote_held_out[thread_each_in_groups(n, len(subsets), device)](
            codes, folds, sample.fold_count, self.trees, grown.nodes, grown.shares, votes
        )
        return votes
