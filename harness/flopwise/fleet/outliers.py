"""Which of many like GPUs are slow. It takes a table of times, so that it can be simulated.

Each GPU is held against the scatter of the others, in each case and in each kernel's mean over its
cases. Everything is in logarithms of time.
"""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from flopwise.base.groups import grouped

LEAST_SLOWDOWN = 0.02
"""Healthy cards of one model differ by nearly this much, however exactly they are timed."""
# The share of healthy fleets in which the tests of kernels, and of cases, may raise an alarm.
_KERNEL_ALARM_RATE, _CASE_ALARM_RATE = 0.003, 0.002
_INLIER_SIGMAS, _MAD_TO_SIGMA = 5, 1.4826
_BORROWED_FREEDOM = 8
# Too few GPUs to show their scatter. One that is this much slower in a whole kernel is named.
_SMALL_FLEET, _PLAIN_SLOWDOWN = 4, 0.15

Table = NDArray[np.float64]


@dataclass(frozen=True)
class Slowdown:
    gpu: int
    cases: Sequence[int]
    """The columns of one kernel that it is slow in."""
    amount: float
    """The mean over those of its time over the others' median, less 1."""


def excess_over_others(times: Table) -> Table:
    """For each GPU and case: its time less the others' median. NaN where either is missing."""
    excess = np.full_like(times, np.nan)
    for column, values in enumerate(times.T):
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        if (others := len(order) - 1) > 0:
            # The middle places among the others lie one further on where the GPU is before them.
            places = np.arange(len(order))
            middles = [order[m + (places <= m)] for m in ((others - 1) // 2, others // 2)]
            excess[order, column] = values[order] - (values[middles[0]] + values[middles[1]]) / 2
    return excess


def _limits(values: Table, rate: float) -> Table:
    """The excess beyond which a GPU is slow, for a share `rate` of false alarms in the table."""
    known = ~np.isnan(values)
    offsets = values - np.nanmedian(values, axis=0)
    sigmas = _MAD_TO_SIGMA * np.nanmedian(abs(offsets), axis=0)
    sigmas = np.maximum(sigmas, np.median(sigmas))
    inlier = known & (abs(offsets) <= _INLIER_SIGMAS * sigmas)
    # The variance of the other inliers, from the sums over all of them.
    kept = np.where(inlier, offsets, 0)
    others = inlier.sum(axis=0) - inlier
    sums, squares = kept.sum(axis=0) - kept, (kept**2).sum(axis=0) - kept**2
    freedom = np.maximum(others - 1, 0)
    squares = np.maximum(squares - sums**2 / np.maximum(others, 1), 0)
    variance = squares / np.maximum(freedom, 1)
    # A few GPUs can agree by luck. The other cases show whether that is usual.
    usual = np.median(variance, axis=1, keepdims=True)
    borrowed = np.minimum(freedom * (values.shape[1] - 1), _BORROWED_FREEDOM)
    variance = np.maximum(
        variance, (squares + borrowed * usual) / np.maximum(freedom + borrowed, 1)
    )
    freedom = freedom + np.where(variance <= 2 * usual, borrowed, 0)
    quantile = -stdtrit(np.maximum(freedom, 1), rate / max(known.sum(), 1))
    limits = quantile * np.sqrt(variance * (1 + 1.6 / np.maximum(others, 1)))
    return np.where(freedom > 0, np.maximum(limits, math.log1p(LEAST_SLOWDOWN)), np.inf)


def slowdowns(times: Table, fastest: Table, kernels: Sequence[Hashable]) -> list[Slowdown]:
    """`times` has a row for each GPU and a column for each case, and `fastest` its best samples."""
    excess = excess_over_others(times)
    # A case whose samples reach the others' was disturbed, and is not slow.
    is_steady = excess - (times - fastest) > excess / 2
    in_case = (excess > _limits(times, _CASE_ALARM_RATE)) & is_steady
    columns = list(grouped(range(len(kernels)), kernels.__getitem__).values())
    centred = np.ma.masked_invalid(times - np.nanmedian(times, axis=0))
    means = np.ma.stack([centred[:, own].mean(axis=1) for own in columns], axis=1).filled(np.nan)
    limits = _limits(means, _KERNEL_ALARM_RATE)
    if len(times) <= _SMALL_FLEET:
        limits = np.minimum(limits, math.log1p(_PLAIN_SLOWDOWN))
    in_kernel = excess_over_others(means) > limits
    found = []
    for gpu, (kernel, own) in itertools.product(range(len(times)), enumerate(columns)):
        cases = [case for case in own if in_case[gpu, case]]
        if in_kernel[gpu, kernel]:
            # Those that carry the mean, and not only those that stand out alone.
            least = np.nanmean(excess[gpu, own]) / 2
            cases = [case for case in own if excess[gpu, case] > least and is_steady[gpu, case]]
        if cases:
            found.append(Slowdown(gpu, cases, math.expm1(excess[gpu, cases].mean())))
    return found
