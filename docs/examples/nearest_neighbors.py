"""K nearest neighbours: the majority vote minimises 0-1 loss, and one search serves every k."""

from scipy.spatial import KDTree
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from fusedloss import criteria


def risks(X, y, held_out_X, held_out_y, most_neighbors):
    _, nearest = KDTree(X).query(held_out_X, range(1, most_neighbors + 1))
    return criteria.knn_risk(held_out_y, y[nearest])


def main():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    risk = risks(X[::2], y[::2], X[1::2], y[1::2], 25)
    print(f"best k: {risk.argmin() + 1}, with a held-out error of {risk.min():.3f}")


if __name__ == "__main__":
    main()
