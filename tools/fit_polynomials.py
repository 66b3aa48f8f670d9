"""Print csrc/simd/coefficients.hpp: pipe it through clang-format, from the repository root."""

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
    (
        "StepExpm1",
        "expm1(x) = x + x^2 P(x), within half a step of Powers",
        expm1_rest,
        None,
        (2, 5),
    ),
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
# Name, digits, and how many numbers two AVX-512 registers hold.
TYPES = [("float", 24, 32), ("double", 53, 16)]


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
        for (c_type, bits, steps), terms in zip(TYPES, term_counts, strict=True):
            half_step = 1.001 * LN2 / (2 * steps)
            coefficients, error = fit(function, interval or (-half_step, half_step), terms, bits)
            print(f"template <> struct {name}Series<{c_type}> {{  // P is within {error:.2g} eps")
            print(f"static constexpr double coefficients[] = {{{str(coefficients)[1:-1]}}};\n}};")
        print()
    print("// 2^(i / count) for each i below count\ntemplate <class T> struct Powers;")
    for c_type, bits, steps in TYPES:
        powers = [mp.mpf(2) ** (mp.mpf(i) / steps) for i in range(steps)]
        with mp.workprec(bits):
            listing = ", ".join(str(float(+power)) for power in powers)
        print(f"template <> struct Powers<{c_type}> {{\nstatic constexpr int count = {steps};")
        print(f"static constexpr {c_type} values[] = {{{listing}}};\n}};")
    print("\n}  // namespace fusedloss")


if __name__ == "__main__":
    main()
