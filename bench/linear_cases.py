"""Features and targets for linear models."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer


def features(rows, columns, layout, dtype="float64", correlation=0.0):
    rng = np.random.default_rng(0)
    if layout in ("csr", "csc"):
        return sparse.random_array(
            (rows, columns), density=30 / columns, format=layout, dtype=dtype, rng=rng
        )
    X = rng.normal(size=(rows, columns))
    for j in range(1, columns if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    return X.astype(dtype, layout)


def signal(X, outputs=1):
    scores = X @ np.random.default_rng(1).normal(size=(X.shape[1], outputs))
    return 2 * (scores - scores.mean(axis=0)) / scores.std()


def labels(X, classes):
    scores = signal(X, classes)
    return (scores + np.random.default_rng(2).gumbel(size=scores.shape)).argmax(axis=1)


def documents(rows, words, length=150):
    """TF-IDF of words that follow Zipf's law, and a score in which a tenth of them count."""
    rng, rates = np.random.default_rng(7), 1 / np.arange(1, words + 1)
    places = np.arange(rows).repeat(length), rng.choice(words, rows * length, p=rates / rates.sum())
    counts = sparse.csr_matrix((np.ones(rows * length), places), (rows, words))
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    scores = X @ (rng.normal(size=words) * (rng.random(words) < 0.1))
    return X, 3 * (scores - scores.mean()) / scores.std() + rng.logistic(size=rows)


def policies(rows, levels):
    """A column for each level of each factor, and counts of claims."""
    rng = np.random.default_rng(7)
    codes = np.column_stack([rng.zipf(1.3, rows) % count for count in levels])
    indices = (codes + np.cumsum([0, *levels[:-1]])).ravel()
    X = sparse.csr_matrix((np.ones(codes.size), indices, np.arange(rows + 1) * len(levels)))
    return X, rng.poisson(np.exp(X @ rng.normal(size=X.shape[1]) / 5 - 2))
