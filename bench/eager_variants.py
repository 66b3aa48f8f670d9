"""The formulas of `fusedloss.cli.eager_formulas` with weights, and with buffers for results."""

from fusedloss.cli.eager_formulas import softplus_and_sigmoid


def weighted_squared_error(xp, y, z, w):
    r = z - y
    grad = r * w
    grad *= 2 / w.sum()
    return (grad @ r) / 2, grad


def weighted_logistic(xp, y, z, w):
    softplus, grad = softplus_and_sigmoid(xp, z)
    k = 1 / w.sum()
    softplus -= y * z
    grad -= y
    grad *= w
    grad *= k
    return (softplus @ w) * k, grad


def buffered_squared_error(xp, y, z, k, grad, _):
    xp.subtract(z, y, out=grad)
    value = (grad @ grad) * k
    grad *= 2 * k
    return value, grad


def buffered_logistic(xp, y, z, k, grad, softplus):
    xp.exp(xp.negative(xp.abs(z, out=grad), out=grad), out=grad)
    xp.clip(z, 0, None, out=softplus)
    grad += 1
    softplus += xp.log(grad, out=grad)
    xp.exp(xp.subtract(z, softplus, out=grad), out=grad)
    grad -= y
    grad *= k
    return (softplus.sum() - y @ z) * k, grad
