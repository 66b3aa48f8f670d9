"""Mean loss and gradient as a careful NumPy or eager PyTorch user writes them: in place.

`xp` is either module, and `k` is 1 / n. Labels come in whichever coding suits the formula.
"""


def squared_error(xp, y, z, k):
    r = z - y
    value = (r @ r) * k
    r *= 2 * k
    return value, r


def root_mean_squared_error(xp, y, z, k):
    r = z - y
    value = ((r @ r) * k) ** 0.5
    r *= k / value
    return value, r


def absolute_error(xp, y, z, k):
    r = z - y
    grad = xp.sign(r)
    grad *= k
    return grad @ r, grad


def huber(xp, y, z, k):
    r = z - y
    grad = r.clip(-1, 1)
    value = (grad @ r - (grad @ grad) / 2) * k
    grad *= k
    return value, grad


def pseudo_huber(xp, y, z, k):
    r = z - y
    root = r * r
    root += 1
    xp.sqrt(root, out=root)
    r /= root
    r *= k
    return root.sum() * k - 1, r


def log_cosh(xp, y, z, k):
    r = z - y
    grad = xp.tanh(r)
    xp.abs(r, out=r)
    value = r.sum()
    xp.log1p(xp.abs(grad, out=r), out=r)  # log cosh r = |r| - log1p(|tanh r|)
    grad *= k
    return (value - r.sum()) * k, grad


def cauchy(xp, y, z, k):
    r = z - y
    square = r * r
    square += 1
    r /= square
    r *= 2 * k
    return xp.log(square, out=square).sum() * k, r


def quantile(xp, y, z, k):
    r = z - y
    grad = xp.sign(r)
    grad -= 0.8
    grad *= k / 2
    return grad @ r, grad


def expectile(xp, y, z, k):
    r = z - y
    grad = xp.abs(r)
    grad *= -0.6
    grad += r
    grad *= k
    return (grad @ r) / 2, grad


def epsilon_insensitive(xp, y, z, k):
    r = z - y
    grad = r.clip(-0.1, 0.1)
    r -= grad
    xp.sign(r, out=grad)
    grad *= k
    return grad @ r, grad


def squared_epsilon_insensitive(xp, y, z, k):
    r = z - y
    r -= r.clip(-0.1, 0.1)
    value = (r @ r) * k
    r *= 2 * k
    return value, r


def zero_one(xp, s, z, k):
    return xp.count_nonzero((z > 0) != (s > 0)) * k, xp.zeros_like(z)


def perceptron(xp, s, z, k):
    grad = s * (s * z <= 0)
    grad *= -k
    return grad @ z, grad


def hinge(xp, s, z, k):
    grad = s * (s * z < 1)
    grad *= -k
    return grad @ z - grad @ s, grad


def squared_hinge(xp, s, z, k):
    grad = s * z
    grad -= 1
    xp.clip(grad, None, 0, out=grad)
    value = (grad @ grad) * k
    grad *= s
    grad *= 2 * k
    return value, grad


def modified_huber(xp, s, z, k):
    overshoot = s * z
    overshoot -= 1
    grad = overshoot.clip(-2, 0)
    value = (2 * (grad @ overshoot) - grad @ grad) * k
    grad *= s
    grad *= 2 * k
    return value, grad


def exponential(xp, s, z, k):
    grad = s * z
    xp.exp(xp.negative(grad, out=grad), out=grad)
    value = grad.sum() * k
    grad *= s
    grad *= -k
    return value, grad


def _softplus_and_sigmoid(xp, z):
    e = xp.abs(z)
    xp.exp(xp.negative(e, out=e), out=e)
    xp.log1p(e, out=e)
    softplus = z.clip(0, None)
    softplus += e
    return softplus, xp.exp(xp.subtract(z, softplus, out=e), out=e)


def logistic(xp, y, z, k):
    softplus, grad = _softplus_and_sigmoid(xp, z)
    grad -= y
    grad *= k
    return (softplus.sum() - y @ z) * k, grad


def focal(xp, s, z, k):
    m = s * z
    log_loss, q = _softplus_and_sigmoid(xp, xp.negative(m, out=m))
    square = xp.multiply(q, q, out=m)
    value = (square @ log_loss) * k
    log_loss *= 1 - q
    log_loss *= 2
    q += log_loss
    q *= square
    q *= s
    q *= -k
    return value, q


def binary_cross_entropy(xp, y, p, k):
    signed = 1 - y  # minus the chance given to a positive, plus that given to a negative
    signed -= p
    chance = xp.abs(signed)
    value = -xp.log(chance, out=chance).sum() * k
    xp.reciprocal(signed, out=signed)
    signed *= k
    return value, signed


def poisson_log_link(xp, y, z, k):
    grad = xp.exp(z)
    value = (grad.sum() - y @ z) * k
    grad -= y
    grad *= k
    return value, grad


def gamma_log_link(xp, y, z, k):
    grad = -z
    xp.exp(grad, out=grad)
    grad *= y
    value = (z.sum() + grad.sum()) * k
    grad -= 1
    grad *= -k
    return value, grad


def mid_tweedie_log_link(xp, y, z, k):
    rising = z * 0.5
    xp.exp(rising, out=rising)
    falling = y / rising
    value = (rising.sum() + falling.sum()) * 2 * k
    rising -= falling
    rising *= k
    return value, rising


def tweedie_log_link(xp, y, z, k):
    rising, falling = z * 0.7, z * -0.3
    xp.exp(rising, out=rising)
    xp.exp(falling, out=falling)
    falling *= y
    value = (rising.sum() / 0.7 + falling.sum() / 0.3) * k
    rising -= falling
    rising *= k
    return value, rising


def poisson_deviance(xp, y, mu, k):
    grad = y / mu
    value = (y @ xp.log(grad) - y.sum() + mu.sum()) * 2 * k
    grad -= 1
    grad *= -2 * k
    return value, grad


def gamma_deviance(xp, y, mu, k):
    grad = y / mu
    value = (grad.sum() - xp.log(grad).sum()) * 2 * k - 2
    grad -= 1
    grad /= mu
    grad *= -2 * k
    return value, grad


def mid_tweedie_deviance(xp, y, mu, k):
    root, gap = xp.sqrt(mu), xp.sqrt(y)
    gap -= root
    grad = gap / root
    value = (gap @ grad) * 4 * k
    xp.subtract(mu, y, out=grad)
    root *= mu
    grad /= root
    grad *= 2 * k
    return value, grad


def tweedie_deviance(xp, y, mu, k):
    scale = mu**-0.3
    value = ((y @ scale) / 0.3 + (mu @ scale) / 0.7 - (y**0.7).sum() / 0.21) * 2 * k
    grad = mu - y
    grad /= mu
    grad *= scale
    grad *= 2 * k
    return value, grad


def squared_log_error(xp, y, z, k):
    grad, other = xp.log1p(z), xp.log1p(y)
    grad -= other
    value = (grad @ grad) * k
    grad /= xp.add(z, 1, out=other)
    grad *= 2 * k
    return value, grad


def absolute_percentage_error(xp, y, z, k):
    r, size = z - y, xp.abs(y)
    grad = xp.sign(r)
    grad /= xp.clip(size, 2.0**-52, None, out=size)
    grad *= k
    return grad @ r, grad


def weighted_squared_error(xp, y, z, w):
    r = z - y
    grad = r * w
    grad *= 2 / w.sum()
    return (grad @ r) / 2, grad


def weighted_logistic(xp, y, z, w):
    softplus, grad = _softplus_and_sigmoid(xp, z)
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
    softplus += xp.log1p(grad, out=grad)
    xp.exp(xp.subtract(z, softplus, out=grad), out=grad)
    grad -= y
    grad *= k
    return (softplus.sum() - y @ z) * k, grad
