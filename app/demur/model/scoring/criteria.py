"""Lorieul's uncertainty criteria (§3), from the logits of an ensemble's members.

Higher always means safer. With more than two classes, `prob_mean`, `mean_kl` and the two vote
forms look at them all, and the others at the duel between the two leading ones. With two classes
every form is the paper's own.
"""

import numpy as np
from scipy.special import betainc, expit, ndtr

from demur.arrays import Floats
from demur.model.scoring.scores import CRITERIA, Criterion

TINY = 1e-150
OF_MEMBERS: frozenset[Criterion] = frozenset(CRITERIA) - {"learned"}


class Opinions:
    """What C members say of n rows, from their finite logits (C, n, N).

    mean            (n, N) the ensemble's posterior
    task_ambiguity  (n,) the members' mean entropy, in nats
    offered         the criteria that mean something for these members
    """

    def __init__(self, logits: Floats, offered: frozenset[Criterion] = OF_MEMBERS) -> None:
        self.offered = offered
        self._members = float(len(logits))
        # numpy goes over a short last axis row by row, so in here the classes come first.
        self._logits = logits = logits.transpose(2, 0, 1).copy()
        shifted = logits - logits.max(axis=0)
        self._probabilities = np.exp(shifted)
        totals = self._probabilities.sum(axis=0)
        self._probabilities /= totals
        self.mean = self._average(self._probabilities).T.copy()
        shifted *= self._probabilities
        self.task_ambiguity = self._average(np.log(totals) - shifted.sum(axis=0))

        self._rows = np.arange(len(self.mean))
        order = self.mean.argsort(axis=1)
        self._leader, runner_up = order[:, -1], order[:, -2]
        # The duel is told from the runner-up's side: its small probability keeps its precision.
        self._z = (logits[runner_up, :, self._rows] - logits[self._leader, :, self._rows]).T
        self._mean_p, self._variance_p = self._moments(expit(self._z))
        self._zeta_beta = beta_disagreement(self._mean_p, self._variance_p)

    def criterion(self, name: Criterion) -> Floats:
        """(n,) any criterion but `learned`, which is the rejector's, given `plane()`."""
        value: Floats
        match name:
            case "prob_mean":
                value = self.mean.max(axis=1) - 0.5
            case "logit_mean":
                value = np.abs(self._average(self._z))
            case "prob_variance":
                value = -self._variance_p
            case "logit_variance":
                value = -self._moments(self._z)[1]
            case "mean_kl":  # The mutual information: the mean's entropy less the members'.
                entropy = -np.vecdot(self.mean, np.log(self.mean + TINY))
                value = np.minimum(self.task_ambiguity - entropy, 0.0)
            case "disagree_freq":
                value = self._votes().max(axis=1)
            case "disagree_normal":
                value = _agreement(normal_disagreement(*self._moments(self._z)))
            case "disagree_beta":
                value = _agreement(self._zeta_beta)
            case "fusion_freq":
                value = np.vecdot(self._votes(), self.mean)
            case "fusion_normal":
                value = _fusion(normal_disagreement(*self._moments(self._z)), self._mean_p)
            case "fusion_beta":
                value = _fusion(self._zeta_beta, self._mean_p)
            case _:
                raise ValueError(f"{name!r} is not a criterion of the members alone")
        return value

    def plane(self) -> Floats:
        """(n, 2) μ_p and v_p: of the second class if there are two, else of the leading class.

        Keeping to one of two classes lets a rejector learn that the errors lie on one side.
        """
        column = 1 if self.mean.shape[1] == 2 else self._leader
        return np.array(self._moments(self._probabilities[column, :, self._rows].T)).T

    def _votes(self) -> Floats:
        """(n, N) the share of members that choose each class (eq. 4). A tie splits a vote."""
        chosen = self._logits == self._logits.max(axis=0)
        return self._average(chosen / chosen.sum(axis=0)).T

    def _average(self, values: Floats) -> Floats:
        """Over the members, in (C, n) or (N, C, n)."""
        average: Floats = np.add.reduce(values, axis=-2) / self._members
        return average

    def _moments(self, values: Floats) -> tuple[Floats, Floats]:
        mean = self._average(values)
        return mean, self._average(np.square(values - mean))


def normal_disagreement(mean: Floats, variance: Floats) -> Floats:
    """ζ = Φ(μ_z / σ_z) (eq. 5). With no variance it is 0, ½ or 1."""
    zeta: Floats = ndtr(mean / (np.sqrt(variance) + TINY))
    return zeta


def beta_disagreement(mean: Floats, variance: Floats) -> Floats:
    """ζ = 1 − I_½(α, β) = I_½(β, α) (eq. 6), with α and β by the method of moments.

    α + β is held within bounds that give the fit's two limits: a step at μ = ½ with no variance,
    and ζ = μ at the greatest variance, μ(1 − μ).
    """
    rest = 1 - mean
    concentration = np.minimum(np.maximum(mean * rest / (variance + TINY) - 1, 1e-12), 1e12)
    alpha, beta = mean * concentration + TINY, rest * concentration + TINY
    return np.asarray(betainc(beta, alpha, 0.5), dtype=np.float64)


def _agreement(zeta: Floats) -> Floats:
    """Eq. 7."""
    return np.maximum(zeta, 1 - zeta)


def _fusion(zeta: Floats, eta: Floats) -> Floats:
    """Eq. 8."""
    return (1 - zeta) * (1 - eta) + zeta * eta
