"""Mean loss and gradient as the best NumPy or eager PyTorch user writes them: in place, summed by
dot products, and with no checks or care for the tails. `fusedloss bench` and bench/ race them.

Each is named after its formula in csrc/formulas, and takes the loss's parameters. `xp` is either
module, and `k` is 1 / n. Binary labels are signs `s`, or else 0 and 1.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from fusedloss._names import snake_case
from fusedloss._native.call import Fused

Pair = tuple[Any, Any]


def formula_of(loss: Fused) -> Callable[..., Pair] | None:
    """A function of xp, y, z and k. None for a loss with options that these leave out."""
    formula = globals()[snake_case(loss._formula()[0])]
    own, defaults = inspect.signature(formula).parameters, loss._definition()._parameters
    given = loss._parameters
    if any(
        name not in own and name != "power" and x != defaults[name] for name, x in given.items()
    ):
        return None
    return functools.partial(formula, **{name: x for name, x in given.items() if name in own})


def squared_error(xp: Any, y: Any, z: Any, k: float) -> Pair:
    r = z - y
    value = (r @ r) * k
    r *= 2 * k
    return value, r


def full_range_square(xp: Any, y: Any, z: Any, k: float) -> Pair:
    r = z - y
    value = ((r @ r) * k) ** 0.5
    r *= k / value
    return value, r


def absolute_error(xp: Any, y: Any, z: Any, k: float) -> Pair:
    r = z - y
    grad = xp.sign(r)
    grad *= k
    return grad @ r, grad


def huber(xp: Any, y: Any, z: Any, k: float, delta: float) -> Pair:
    r = z - y
    grad = r.clip(-delta, delta)
    value = (grad @ r - (grad @ grad) / 2) * k
    grad *= k
    return value, grad


def pseudo_huber(xp: Any, y: Any, z: Any, k: float, delta: float) -> Pair:
    r = z - y
    root = r * r
    root += delta**2
    xp.sqrt(root, out=root)
    r /= root
    r *= delta * k
    return delta * (root.sum() * k - delta), r


def log_cosh(xp: Any, y: Any, z: Any, k: float) -> Pair:
    r = z - y
    grad = xp.tanh(r)
    xp.abs(r, out=r)
    value = r.sum()
    xp.abs(grad, out=r)
    r += 1
    xp.log(r, out=r)  # log cosh r = |r| - log(1 + |tanh r|)
    grad *= k
    return (value - r.sum()) * k, grad


def cauchy(xp: Any, y: Any, z: Any, k: float, scale: float) -> Pair:
    r = z - y
    square = r * r
    square += scale**2
    r /= square
    r *= 2 * k
    return xp.log(square, out=square).sum() * k - 2 * math.log(scale), r


def quantile(xp: Any, y: Any, z: Any, k: float, quantile: float) -> Pair:
    r = z - y
    grad = xp.sign(r)
    grad -= 2 * quantile - 1
    grad *= k / 2
    return grad @ r, grad


def several_quantiles(xp: Any, y: Any, z: Any, k: float, quantile: Any) -> Pair:
    r = z - y[:, None]
    grad = xp.subtract(r > 0, xp.asarray(quantile, dtype=z.dtype))
    grad *= k / len(quantile)
    return grad.ravel() @ r.ravel(), grad


def expectile(xp: Any, y: Any, z: Any, k: float, expectile: float) -> Pair:
    r = z - y
    grad = xp.abs(r)
    grad *= 1 - 2 * expectile
    grad += r
    grad *= k
    return (grad @ r) / 2, grad


def epsilon_insensitive(xp: Any, y: Any, z: Any, k: float, epsilon: float) -> Pair:
    r = z - y
    grad = r.clip(-epsilon, epsilon)
    r -= grad
    xp.sign(r, out=grad)
    grad *= k
    return grad @ r, grad


def squared_epsilon_insensitive(xp: Any, y: Any, z: Any, k: float, epsilon: float) -> Pair:
    r = z - y
    r -= r.clip(-epsilon, epsilon)
    value = (r @ r) * k
    r *= 2 * k
    return value, r


def zero_one(xp: Any, s: Any, z: Any, k: float) -> Pair:
    return xp.count_nonzero((z > 0) != (s > 0)) * k, xp.zeros_like(z)


def perceptron(xp: Any, s: Any, z: Any, k: float) -> Pair:
    grad = s * (s * z <= 0)
    grad *= -k
    return grad @ z, grad


def hinge(xp: Any, s: Any, z: Any, k: float) -> Pair:
    grad = s * (s * z < 1)
    value = (grad @ s - grad @ z) * k
    grad *= -k
    return value, grad


def squared_hinge(xp: Any, s: Any, z: Any, k: float) -> Pair:
    grad = s * z
    grad -= 1
    xp.clip(grad, None, 0, out=grad)
    value = (grad @ grad) * k
    grad *= s
    grad *= 2 * k
    return value, grad


def modified_huber(xp: Any, s: Any, z: Any, k: float) -> Pair:
    overshoot = s * z
    overshoot -= 1
    grad = overshoot.clip(-2, 0)
    value = (2 * (grad @ overshoot) - grad @ grad) * k
    grad *= s
    grad *= 2 * k
    return value, grad


def exponential(xp: Any, s: Any, z: Any, k: float) -> Pair:
    grad = s * z
    xp.exp(xp.negative(grad, out=grad), out=grad)
    value = grad.sum() * k
    grad *= s
    grad *= -k
    return value, grad


def softplus_and_sigmoid(xp: Any, z: Any) -> Pair:
    e = xp.abs(z)
    xp.exp(xp.negative(e, out=e), out=e)
    e += 1
    xp.log(e, out=e)  # NumPy's log1p has no SIMD on most CPUs
    softplus = z.clip(0, None)
    softplus += e
    return softplus, xp.exp(xp.subtract(z, softplus, out=e), out=e)


def logistic(xp: Any, y: Any, z: Any, k: float) -> Pair:
    total = xp.abs(z)
    linear = (total.sum() + z.sum()) / 2 - y @ z
    xp.exp(xp.negative(total, out=total), out=total)
    total += 1
    grad = xp.reciprocal(total)
    grad -= 0.5
    xp.copysign(grad, z, out=grad)
    grad += 0.5
    grad -= y
    grad *= k
    return (linear + xp.log(total, out=total).sum()) * k, grad


def focal(xp: Any, s: Any, z: Any, k: float, gamma: float) -> Pair:
    m = s * z
    log_loss, q = softplus_and_sigmoid(xp, xp.negative(m, out=m))
    power = xp.multiply(q, q, out=m) if gamma == 2 else q**gamma
    value = (power @ log_loss) * k
    log_loss *= 1 - q
    log_loss *= gamma
    q += log_loss
    q *= power
    q *= s
    q *= -k
    return value, q


square_focal = focal


def binary_cross_entropy(xp: Any, y: Any, p: Any, k: float) -> Pair:
    signed = 1 - y  # minus the chance given to a positive, plus that given to a negative
    signed -= p
    chance = xp.abs(signed)
    value = -xp.log(chance, out=chance).sum() * k
    xp.reciprocal(signed, out=signed)
    signed *= k
    return value, signed


def poisson_log_link(xp: Any, y: Any, z: Any, k: float) -> Pair:
    grad = xp.exp(z)
    value = (grad.sum() - y @ z) * k
    grad -= y
    grad *= k
    return value, grad


def gamma_log_link(xp: Any, y: Any, z: Any, k: float) -> Pair:
    grad = -z
    xp.exp(grad, out=grad)
    grad *= y
    value = (z.sum() + grad.sum()) * k
    grad -= 1
    grad *= -k
    return value, grad


def mid_tweedie_log_link(xp: Any, y: Any, z: Any, k: float) -> Pair:
    rising = z * 0.5
    xp.exp(rising, out=rising)
    falling = y / rising
    value = (rising.sum() + falling.sum()) * 2 * k
    rising -= falling
    rising *= k
    return value, rising


def tweedie_log_link(xp: Any, y: Any, z: Any, k: float, power: float) -> Pair:
    a, b = 2 - power, 1 - power
    rising, falling = z * a, z * b
    xp.exp(rising, out=rising)
    xp.exp(falling, out=falling)
    falling *= y
    value = (rising.sum() / a - falling.sum() / b) * k
    rising -= falling
    rising *= k
    return value, rising


def poisson_deviance(xp: Any, y: Any, mu: Any, k: float) -> Pair:
    grad = y / mu
    value = (y @ xp.log(grad) - y.sum() + mu.sum()) * 2 * k
    grad -= 1
    grad *= -2 * k
    return value, grad


def gamma_deviance(xp: Any, y: Any, mu: Any, k: float) -> Pair:
    grad = y / mu
    value = (grad.sum() - xp.log(grad).sum()) * 2 * k - 2
    grad -= 1
    grad /= mu
    grad *= -2 * k
    return value, grad


def mid_tweedie_deviance(xp: Any, y: Any, mu: Any, k: float) -> Pair:
    root, gap = xp.sqrt(mu), xp.sqrt(y)
    gap -= root
    grad = gap / root
    value = (gap @ grad) * 4 * k
    xp.subtract(mu, y, out=grad)
    root *= mu
    grad /= root
    grad *= 2 * k
    return value, grad


def tweedie_deviance(xp: Any, y: Any, mu: Any, k: float, power: float) -> Pair:
    a, b = 2 - power, 1 - power
    scale = mu**b
    value = ((mu @ scale) / a - (y @ scale) / b + (y**a).sum() / (a * b)) * 2 * k
    grad = mu - y
    grad /= mu
    grad *= scale
    grad *= 2 * k
    return value, grad


def squared_log_error(xp: Any, y: Any, z: Any, k: float) -> Pair:
    grad, shifted = y + 1, z + 1
    xp.log(xp.divide(shifted, grad, out=grad), out=grad)
    value = (grad @ grad) * k
    grad /= shifted
    grad *= 2 * k
    return value, grad


def absolute_percentage_error(xp: Any, y: Any, z: Any, k: float) -> Pair:
    r, size = z - y, xp.abs(y)
    grad = xp.sign(r)
    grad /= xp.clip(size, 2.0**-52, None, out=size)
    grad *= k
    return grad @ r, grad


def softmax_cross_entropy(xp: Any, y: Any, z: Any, k: float) -> Pair:
    rows = xp.arange(len(y))
    grad = z - xp.amax(z, 1)[:, None]
    picked = grad[rows, y].sum()
    total = xp.exp(grad, out=grad) @ xp.ones_like(z[0])
    grad *= (k / total)[:, None]
    grad[rows, y] -= k
    return (xp.log(total).sum() - picked) * k, grad


def softmax_kl(xp: Any, y: Any, z: Any, k: float) -> Pair:
    ones, p, q = xp.ones_like(z[0]), y - xp.amax(y, 1)[:, None], z - xp.amax(z, 1)[:, None]
    gaps = p - q
    of_p, of_q = xp.exp(p, out=p) @ ones, xp.exp(q, out=q) @ ones
    p *= (k / of_p)[:, None]
    q *= (k / of_q)[:, None]
    q -= p
    return p.ravel() @ gaps.ravel() + xp.log(of_q / of_p).sum() * k, q


def categorical_cross_entropy(xp: Any, y: Any, p: Any, k: float) -> Pair:
    rows, grad = xp.arange(len(y)), xp.zeros(p.shape, dtype=p.dtype)
    own = p[rows, y]
    grad[rows, y] = -k / own
    return -xp.log(own).sum() * k, grad


def multiclass_hinge(xp: Any, y: Any, z: Any, k: float) -> Pair:
    rows, grad = xp.arange(len(y)), z + 1
    grad[rows, y] = z[rows, y]  # the true class is its own rival where the margin is met
    rival = grad.argmax(1)
    value = (grad[rows, rival].sum() - z[rows, y].sum()) * k
    grad[...] = 0
    grad[rows, rival] = k
    grad[rows, y] -= k
    return value, grad
