"""Grows the forest: extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on ranks.

Such a tree draws its cuts evenly between a column's ends. On ranks they fall where the rows are,
whatever the column's skew or its wild cells. Afterwards each cut is put back in the column's unit.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from demur.arrays import Floats, Ints
from demur.model.sources.booster import END_OF_TREES
from demur.model.sources.trees import LEAF_VOTES, Forest

# Serving pays for every tree and for its depth, so neither grows with the table.
TREES = 48
MAX_LEAVES = 512
MAX_ROWS = 10_000  # For one tree. Each draws its own from a longer table.
MISSING_RANK = -0.1  # Ranks run from 0 to 1. The gap lets a cut part the missing from the rest.
MISSING_GOES_LEFT = 10  # LightGBM's `decision_type` for x ≤ threshold or x is NaN.
SHRINKAGES = (0.0, 3.0, 10.0, 30.0, 100.0)  # In rows.
MAX_CHECK_ROWS = 2_000


class Ranking(NamedTuple):
    """A column's different values in order, and the middle rank of each, from 0 to 1."""

    values: Floats
    ranks: Floats

    @classmethod
    def of(cls, column: Floats) -> "Ranking":
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / max(1, counts.sum())
        return cls(values, ranks.astype(np.float32).astype(np.float64))  # As scikit-learn has them.

    def rank(self, column: Floats) -> Floats:
        """The rank of the nearest value."""
        if not len(self.values):
            return np.full(len(column), MISSING_RANK)
        nearest = self.ranks[np.searchsorted(self._middles(), column)]
        return np.where(np.isnan(column), MISSING_RANK, nearest)

    def thresholds(self, cuts: Floats) -> Floats:
        """Cuts between ranks → thresholds halfway between values, which rounding cannot cross."""
        thresholds = np.append(np.finfo(np.float64).min, self._middles())
        return thresholds[np.searchsorted(self.ranks, cuts, side="right")]

    def _middles(self) -> Floats:
        return self.values[:-1] / 2 + self.values[1:] / 2


def grow_forest(
    train: tuple[Floats, Ints], tune: tuple[Floats, Ints], classes: int, seed: int
) -> Forest:
    """Grow trees on (x, labels). The tune rows only choose how far their leaves are smoothed."""
    rng = np.random.default_rng(seed)
    rankings = [Ranking.of(column) for column in train[0].T]
    ranks = _ranks(rankings, train[0])
    trees = [_grow_tree(ranks, train[1], rng) for _ in range(TREES)]
    nodes = Nodes.of(trees, classes)

    checked = rng.permutation(len(tune[1]))[:MAX_CHECK_ROWS]
    tune_ranks, tune_labels = _ranks(rankings, tune[0][checked]), tune[1][checked]
    reached = np.array([tree.tree_.apply(tune_ranks) for tree in trees]) + nodes.roots[:, None]

    def loss(shrinkage: float) -> float:
        own = nodes.shrunk(shrinkage)[reached, tune_labels].mean(axis=0)
        return float(-np.log(own + Forest.floor).sum())

    mixes = nodes.shrunk(min(SHRINKAGES, key=loss))[nodes.left < 0]
    votes = np.rint(LEAF_VOTES * mixes).astype(np.uint8)
    votes[~votes.any(axis=1)] = 1  # A leaf spread over hundreds of classes.
    starts = np.cumsum([0, *(tree.get_n_leaves() for tree in trees[:-1])])
    return Forest(_write_splits(nodes, rankings), votes, starts)


class Nodes(NamedTuple):
    """The M nodes of all the trees, one tree after another.

    roots           (T,) the first node of each tree
    left, right     (M,) the children, or −1 in a leaf
    columns, cuts   (M,) a row goes left if its rank in the column is at most the cut
    rows, mixes     (M,) and (M, N) how many train rows reach the node, and their class mix
    """

    roots: Ints
    left: Ints
    right: Ints
    columns: Ints
    cuts: Floats
    rows: Ints
    mixes: Floats

    @classmethod
    def of(cls, trees: Sequence[Any], classes: int) -> "Nodes":
        def joined(name: str) -> Any:
            return np.concatenate([getattr(tree.tree_, name) for tree in trees])

        sizes = [tree.tree_.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.array([joined("children_left"), joined("children_right")])
        left, right = np.where(children < 0, -1, children + np.repeat(roots, sizes))
        mixes = np.zeros((sum(sizes), classes), np.float32)
        for tree, root, size in zip(trees, roots, sizes, strict=True):
            mixes[root : root + size, tree.classes_] = tree.tree_.value[:, 0]
        splits = joined("feature"), joined("threshold")
        return cls(roots, left, right, *splits, joined("n_node_samples"), mixes)

    def shrunk(self, shrinkage: float) -> Floats:
        """(M, N) the mixes under hierarchical shrinkage (Agarwal and others, 2022).

        The step from a node of n rows to its child counts for n / (n + shrinkage) of itself.
        """
        shrunk, level = self.mixes.copy(), self.roots
        while len(parents := level[self.left[level] >= 0]):
            level, parents = np.append(self.left[parents], self.right[parents]), np.tile(parents, 2)
            trust = self.rows[parents, None] / (self.rows[parents, None] + shrinkage)
            shrunk[level] = shrunk[parents] + trust * (self.mixes[level] - self.mixes[parents])
        return shrunk


def _ranks(rankings: Sequence[Ranking], x: Floats) -> Any:
    columns = [ranking.rank(column) for ranking, column in zip(rankings, x.T, strict=True)]
    return np.column_stack(columns).astype(np.float32)


def _grow_tree(ranks: Floats, labels: Ints, rng: np.random.Generator) -> Any:
    rows, features = rng.permutation(len(labels))[:MAX_ROWS], ranks.shape[1]
    tree = ExtraTreeClassifier(
        criterion="entropy",
        # Many more than the usual √d: most columns of a table say little.
        max_features=math.ceil(min(0.75 * features, 4 * math.sqrt(features))),
        min_samples_split=4,
        max_leaf_nodes=MAX_LEAVES,
        random_state=rng.integers(2**31),
    )
    return tree.fit(np.asfortranarray(ranks[rows]), labels[rows], check_input=False)


def _write_splits(nodes: Nodes, rankings: Sequence[Ranking]) -> str:
    """LightGBM's text form. It numbers a tree's splits from 0 up, and its leaves from −1 down."""
    thresholds = np.zeros(len(nodes.cuts))
    for column, ranking in enumerate(rankings):
        own = nodes.columns == column
        thresholds[own] = ranking.thresholds(nodes.cuts[own])
    header = {
        "num_class": [1],
        "label_index": [0],
        "max_feature_idx": [len(rankings) - 1],
        "feature_names": range(len(rankings)),
        "feature_infos": ["none"] * len(rankings),
    }
    blocks: list[dict[str, Any]] = [header]
    for index, own in enumerate(np.split(np.arange(len(thresholds)), nodes.roots[1:])):
        is_leaf = nodes.left[own] < 0
        numbers = np.where(is_leaf, -is_leaf.cumsum(dtype=np.int64), np.cumsum(~is_leaf) - 1)
        splits = own[~is_leaf]
        blocks.append(
            {
                "Tree": [index],
                "num_leaves": [len(splits) + 1],
                "num_cat": [0],
                "split_feature": nodes.columns[splits].tolist(),
                "threshold": thresholds[splits].tolist(),
                "decision_type": [MISSING_GOES_LEFT] * len(splits),
                "left_child": numbers[nodes.left[splits] - own[0]].tolist(),
                "right_child": numbers[nodes.right[splits] - own[0]].tolist(),
                "leaf_value": [0] * (len(splits) + 1),
            }
        )
    lines = (
        "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in block.items())
        for block in blocks
    )
    return "\n".join(["tree", *lines, END_OF_TREES])
