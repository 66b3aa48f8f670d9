"""Valid (y, z) pairs for each family of losses, from ordinary to the ends of the float range."""

import numpy as np

SPREADS = ("ordinary", "close", "wide", "extreme")


class Magnitudes:
    def __init__(self, rng, count, dtype, spread):
        self.rng, self.count, self.spread, self.limits = rng, count, spread, np.finfo(dtype)

    def coin(self, chance=0.5):
        return self.rng.random(self.count) < chance

    def uniform(self, low, high):
        return self.rng.uniform(low, high, self.count)

    def signs(self):
        return np.where(self.coin(), 1.0, -1.0)

    def positive(self):
        if self.spread == "extreme":
            return 2.0 ** self.uniform(
                self.limits.minexp - self.limits.nmant, self.limits.maxexp - 0.01
            )
        return 2.0 ** (self.uniform(-30, 30) if self.spread == "wide" else self.uniform(-4, 3))

    def score(self):
        """The wide spread crosses the places where an exponential overflows or underflows."""
        if self.spread == "wide":
            return self.uniform(-1, 1) * self.limits.maxexp * 0.8
        return self.signs() * (
            2.0 ** self.uniform(-30, 0) if self.spread == "close" else self.positive()
        )

    def beside(self, values, others):
        """`others`, or for the close spread, numbers that share leading digits with `values`."""
        if self.spread != "close":
            return others
        return values * (1 + self.signs() * 2.0 ** self.uniform(2 - self.limits.nmant, -1))


def residuals(draw):
    y = np.where(draw.coin(), 0, draw.signs() * draw.positive())
    return y, np.where(y == 0, draw.score(), draw.beside(y, draw.score()))


def margins(draw):
    return draw.coin().astype(float), draw.score()


def soft_margins(draw):
    return np.where(draw.coin(0.7), draw.coin(), draw.uniform(0, 1)), draw.score()


def probabilities(draw):
    size = draw.positive()
    small = np.minimum(size, 1) / (1 + np.maximum(size, 1)) + draw.limits.smallest_subnormal
    z = np.where(draw.coin(), small, 1 - np.maximum(small, draw.limits.eps))
    return soft_margins(draw)[0], z


def tweedie_targets(draw, power):
    y = draw.positive()
    if power <= 0:
        y = np.where(draw.coin(0.2), -y, y)
    return np.where(draw.coin(0.2), 0, y) if power < 2 else y


def log_means(power):
    def inputs(draw):
        y = tweedie_targets(draw, power)
        return y, draw.beside(np.log(np.where(y > 0, y, 2)), draw.score())

    return inputs


def means(power):
    def inputs(draw):
        y = tweedie_targets(draw, power)
        return y, draw.beside(np.where(y > 0, y, 1), draw.positive())

    return inputs


def above_minus_one(draw):
    def one_side():
        size = draw.positive()
        return np.where(draw.coin(0.7), size, np.maximum(-size / (1 + size), draw.limits.eps - 1))

    y = one_side()
    return y, np.maximum(draw.beside(y, one_side()), draw.limits.eps - 1)
