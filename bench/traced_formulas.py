"""Each element's loss and hand-derived gradient, for the peers that compile: PyTorch, JAX, Numba.

`xp` has the functions and `xp.c` makes a constant, which keeps Numba's float32 from widening.
"""


def squared_error(xp, y, z):
    r = z - y
    return r * r, r + r


def absolute_error(xp, y, z):
    return xp.abs(z - y), xp.sign(z - y)


def huber(xp, y, z):
    r = z - y
    clipped = xp.clip(r, xp.c(-1), xp.c(1))
    return clipped * (r - xp.c(0.5) * clipped), clipped


def pseudo_huber(xp, y, z):
    r = z - y
    root = xp.sqrt(xp.c(1) + r * r)
    return root - xp.c(1), r / root


def log_cosh(xp, y, z):
    r = z - y
    e = xp.exp(xp.c(-2) * xp.abs(r))
    return xp.abs(r) + xp.log1p(e) - xp.c(0.6931471805599453), xp.sign(r) * (xp.c(1) - e) / (
        xp.c(1) + e
    )


def cauchy(xp, y, z):
    r = z - y
    square = xp.c(1) + r * r
    return xp.log(square), (r + r) / square


def quantile(xp, y, z):
    slope = xp.c(0.5) * xp.sign(z - y) - xp.c(0.4)
    return slope * (z - y), slope


def expectile(xp, y, z):
    r = z - y
    grad = r - xp.c(0.6) * xp.abs(r)
    return xp.c(0.5) * grad * r, grad


def epsilon_insensitive(xp, y, z):
    excess = z - y - xp.clip(z - y, xp.c(-0.1), xp.c(0.1))
    return xp.abs(excess), xp.sign(excess)


def squared_epsilon_insensitive(xp, y, z):
    excess = z - y - xp.clip(z - y, xp.c(-0.1), xp.c(0.1))
    return excess * excess, excess + excess


def zero_one(xp, s, z):
    return xp.where((z > 0) != (s > 0), s * s, xp.c(0)), xp.c(0) * s


def perceptron(xp, s, z):
    grad = xp.where(s * z <= xp.c(0), -s, xp.c(0))
    return grad * z, grad


def hinge(xp, s, z):
    grad = xp.where(s * z < xp.c(1), -s, xp.c(0))
    return grad * (z - s), grad


def squared_hinge(xp, s, z):
    shortfall = xp.at_least(xp.c(1) - s * z, xp.c(0))
    return shortfall * shortfall, xp.c(-2) * s * shortfall


def modified_huber(xp, s, z):
    overshoot = s * z - xp.c(1)
    clipped = xp.clip(overshoot, xp.c(-2), xp.c(0))
    return clipped * (overshoot + overshoot - clipped), xp.c(2) * s * clipped


def exponential(xp, s, z):
    e = xp.exp(-s * z)
    return e, -s * e


def logistic(xp, y, z):
    e = xp.exp(-xp.abs(z))
    value = xp.log1p(e) + xp.at_least(z, xp.c(0)) - y * z
    return value, xp.where(z >= xp.c(0), xp.c(1), e) / (xp.c(1) + e) - y


def focal(xp, s, z):
    m, e = s * z, xp.exp(-xp.abs(z))
    log_loss = xp.log1p(e) + xp.at_least(-m, xp.c(0))
    q = xp.where(m <= xp.c(0), xp.c(1), e) / (xp.c(1) + e)
    return q * q * log_loss, -s * q * q * (xp.c(2) * (xp.c(1) - q) * log_loss + q)


def binary_cross_entropy(xp, y, p):
    signed = xp.c(1) - y - p
    return -xp.log(xp.abs(signed)), xp.c(1) / signed


def poisson_log_link(xp, y, z):
    mean = xp.exp(z)
    return mean - y * z, mean - y


def gamma_log_link(xp, y, z):
    ratio = y * xp.exp(-z)
    return z + ratio, xp.c(1) - ratio


def mid_tweedie_log_link(xp, y, z):
    rising = xp.exp(xp.c(0.5) * z)
    falling = y / rising
    return xp.c(2) * (rising + falling), rising - falling


def tweedie_log_link(xp, y, z):
    rising, falling = xp.exp(xp.c(0.7) * z), y * xp.exp(xp.c(-0.3) * z)
    return rising * xp.c(1 / 0.7) + falling * xp.c(1 / 0.3), rising - falling


def poisson_deviance(xp, y, mu):
    ratio = y / mu
    return xp.c(2) * (y * xp.log(ratio) - y + mu), xp.c(2) * (xp.c(1) - ratio)


def gamma_deviance(xp, y, mu):
    inverse = xp.c(1) / mu
    ratio = y * inverse
    return xp.c(2) * (ratio - xp.log(ratio) - xp.c(1)), xp.c(2) * (xp.c(1) - ratio) * inverse


def mid_tweedie_deviance(xp, y, mu):
    root = xp.sqrt(mu)
    gap, inverse = xp.sqrt(y) - root, xp.c(1) / root
    return xp.c(4) * gap * gap * inverse, xp.c(2) * (mu - y) * inverse * inverse * inverse


def tweedie_deviance(xp, y, mu):
    scale = xp.exp(xp.c(-0.3) * xp.log(mu))
    y_term = xp.exp(xp.c(0.7) * xp.log(y)) * xp.c(2 / 0.21)
    return scale * (y * xp.c(2 / 0.3) + mu * xp.c(2 / 0.7)) - y_term, xp.c(2) * (
        mu - y
    ) / mu * scale


def squared_log_error(xp, y, z):
    error = xp.log((xp.c(1) + z) / (xp.c(1) + y))
    return error * error, (error + error) / (xp.c(1) + z)


def absolute_percentage_error(xp, y, z):
    slope = xp.sign(z - y) / xp.at_least(xp.abs(y), xp.c(2.0**-52))
    return slope * (z - y), slope


def root_mean_squared_error(xp, y, z):
    """The peers take the root, and rescale, after the mean."""
    return (z - y) * (z - y), z - y
