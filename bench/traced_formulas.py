"""Each element's loss and hand-derived gradient, for the peers that compile: PyTorch and JAX.

`xp` has the functions.
"""


def squared_error(xp, y, z):
    r = z - y
    return r * r, r + r


def absolute_error(xp, y, z):
    return xp.abs(z - y), xp.sign(z - y)


def huber(xp, y, z):
    r = z - y
    clipped = xp.clip(r, -1.0, 1.0)
    return clipped * (r - 0.5 * clipped), clipped


def pseudo_huber(xp, y, z):
    r = z - y
    root = xp.sqrt(1.0 + r * r)
    return root - 1.0, r / root


def log_cosh(xp, y, z):
    r = z - y
    e = xp.exp(-2.0 * xp.abs(r))
    return xp.abs(r) + xp.log1p(e) - 0.6931471805599453, xp.sign(r) * (1.0 - e) / (1.0 + e)


def cauchy(xp, y, z):
    r = z - y
    square = 1.0 + r * r
    return xp.log(square), (r + r) / square


def quantile(xp, y, z):
    slope = 0.5 * xp.sign(z - y) - 0.4
    return slope * (z - y), slope


def expectile(xp, y, z):
    r = z - y
    grad = r - 0.6 * xp.abs(r)
    return 0.5 * grad * r, grad


def epsilon_insensitive(xp, y, z):
    excess = z - y - xp.clip(z - y, -0.1, 0.1)
    return xp.abs(excess), xp.sign(excess)


def squared_epsilon_insensitive(xp, y, z):
    excess = z - y - xp.clip(z - y, -0.1, 0.1)
    return excess * excess, excess + excess


def zero_one(xp, s, z):
    return xp.where((z > 0) != (s > 0), s * s, 0.0), 0.0 * s


def perceptron(xp, s, z):
    grad = xp.where(s * z <= 0.0, -s, 0.0)
    return grad * z, grad


def hinge(xp, s, z):
    grad = xp.where(s * z < 1.0, -s, 0.0)
    return grad * (z - s), grad


def squared_hinge(xp, s, z):
    shortfall = xp.at_least(1.0 - s * z, 0.0)
    return shortfall * shortfall, -2.0 * s * shortfall


def modified_huber(xp, s, z):
    overshoot = s * z - 1.0
    clipped = xp.clip(overshoot, -2.0, 0.0)
    return clipped * (overshoot + overshoot - clipped), 2.0 * s * clipped


def exponential(xp, s, z):
    e = xp.exp(-s * z)
    return e, -s * e


def logistic(xp, y, z):
    e = xp.exp(-xp.abs(z))
    value = xp.log1p(e) + xp.at_least(z, 0.0) - y * z
    return value, xp.where(z >= 0.0, 1.0, e) / (1.0 + e) - y


def focal(xp, s, z):
    m, e = s * z, xp.exp(-xp.abs(z))
    log_loss = xp.log1p(e) + xp.at_least(-m, 0.0)
    q = xp.where(m <= 0.0, 1.0, e) / (1.0 + e)
    return q * q * log_loss, -s * q * q * (2.0 * (1.0 - q) * log_loss + q)


def binary_cross_entropy(xp, y, p):
    signed = 1.0 - y - p
    return -xp.log(xp.abs(signed)), 1.0 / signed


def poisson_log_link(xp, y, z):
    mean = xp.exp(z)
    return mean - y * z, mean - y


def gamma_log_link(xp, y, z):
    ratio = y * xp.exp(-z)
    return z + ratio, 1.0 - ratio


def mid_tweedie_log_link(xp, y, z):
    rising = xp.exp(0.5 * z)
    falling = y / rising
    return 2.0 * (rising + falling), rising - falling


def tweedie_log_link(xp, y, z):
    rising, falling = xp.exp(0.7 * z), y * xp.exp(-0.3 * z)
    return rising * (1 / 0.7) + falling * (1 / 0.3), rising - falling


def poisson_deviance(xp, y, mu):
    ratio = y / mu
    return 2.0 * (y * xp.log(ratio) - y + mu), 2.0 * (1.0 - ratio)


def gamma_deviance(xp, y, mu):
    inverse = 1.0 / mu
    ratio = y * inverse
    return 2.0 * (ratio - xp.log(ratio) - 1.0), 2.0 * (1.0 - ratio) * inverse


def mid_tweedie_deviance(xp, y, mu):
    root = xp.sqrt(mu)
    gap, inverse = xp.sqrt(y) - root, 1.0 / root
    return 4.0 * gap * gap * inverse, 2.0 * (mu - y) * inverse * inverse * inverse


def tweedie_deviance(xp, y, mu):
    scale = xp.exp(-0.3 * xp.log(mu))
    y_term = xp.exp(0.7 * xp.log(y)) * (2 / 0.21)
    return scale * (y * (2 / 0.3) + mu * (2 / 0.7)) - y_term, 2.0 * (mu - y) / mu * scale


def squared_log_error(xp, y, z):
    error = xp.log((1.0 + z) / (1.0 + y))
    return error * error, (error + error) / (1.0 + z)


def absolute_percentage_error(xp, y, z):
    slope = xp.sign(z - y) / xp.at_least(xp.abs(y), 2.0**-52)
    return slope * (z - y), slope


def root_mean_squared_error(xp, y, z):
    """The peers take the root, and rescale, after the mean."""
    return (z - y) * (z - y), z - y
