"""Print csrc/simd/coefficients.hpp: `python tools/fit_polynomials.py | clang-format`."""

import mpmath as mp

mp.mp.dps = 120
LN2 = mp.log(2)
OFF_ZERO = mp.mpf(10) ** -30  # every function below is 0/0 at zero


def expm1_rest(x):
    return (mp.expm1(x) - x) / x**2


def atanh_rest(square):
    u = mp.sqrt(square)
    return (2 * mp.atanh(u / 2) - u) / u**3


def log1p_rest(x):
    return (mp.log1p(x) - x) / x**2


def log_cosh_rest(square):
    return (mp.log(mp.cosh(mp.sqrt(square))) - square / 2) / square**2


# Name, what P approximates, that function, its interval, and the terms for float and double.
SERIES = [
    ("Expm1", "expm1(x) = x + x^2 P(x), |x| <= 0.347", expm1_rest, (-0.347, 0.347), (5, 10)),
    ("Atanh", "2 atanh(u/2) = u + u^3 P(u^2), |u| <= 2/3", atanh_rest, (0, 0.4445), (5, 10)),
    ("Log1p", "log1p(x) = x + x^2 P(x), 0 <= x <= 1/4", log1p_rest, (0, 0.25), (6, 13)),
    (
        "LogCosh",
        "log cosh x = x^2/2 + x^4 P(x^2), |x| <= ln 2",
        log_cosh_rest,
        (0, LN2**2),
        (5, 11),
    ),
]
TYPES = [("float", 24), ("double", 53)]


def fit(function, interval, terms, bits):
    """Return the rounded coefficients, highest power first, and the fit's error in eps."""
    coefficients, error = mp.chebyfit(lambda x: function(x + OFF_ZERO), interval, terms, True)
    with mp.workprec(bits):
        return [float(+c) for c in coefficients], float(error * 2 ** (bits - 1))


def main():
    print("// Chebyshev fits, highest power first. Written by tools/fit_polynomials.py.")
    print("#pragma once\n\nnamespace fusedloss {\n")
    for name, meaning, function, interval, term_counts in SERIES:
        print(f"// {meaning}\ntemplate <class T> struct {name}Series;")
        for (c_type, bits), terms in zip(TYPES, term_counts, strict=True):
            coefficients, error = fit(function, interval, terms, bits)
            print(f"template <> struct {name}Series<{c_type}> {{  // P is within {error:.2g} eps")
            print(f"static constexpr double coefficients[] = {{{str(coefficients)[1:-1]}}};\n}};")
        print()
    print("}  // namespace fusedloss")


if __name__ == "__main__":
    main()
