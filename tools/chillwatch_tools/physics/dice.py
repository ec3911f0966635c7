"""The few kinds of draw that a population needs."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Dice:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """As likely to be doubled as halved."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def chance(self, probability: float) -> bool:
        return self.between(0, 1) < probability

    def pick(self, weights: Mapping[T, float]) -> T:
        shares = np.array(list(weights.values()))
        return list(weights)[self.random.choice(len(shares), p=shares / shares.sum())]


class MiddlingDice(Dice):
    """They always give the middle of a range, and the likeliest choice."""

    def __init__(self) -> None:
        pass

    def between(self, low: float, high: float) -> float:
        return (low + high) / 2

    def pick(self, weights: Mapping[T, float]) -> T:
        return max(weights, key=weights.__getitem__)
