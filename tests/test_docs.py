"""The examples of the README and the manual run, and say what is true."""

import doctest
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge

import write_catalogue
from fusedloss.cli import main
from fusedloss.losses import CATALOGUE
from linear_problems import flat

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run_scripts(page):
    names = {}
    for script in re.findall(r"```python\n(.*?)```", read(page), re.DOTALL):
        exec(script, names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, set_threads, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    for command, output in re.findall(
        r"```console\n\$ fusedloss (.*?)\n(.*?)```", read(page), re.S
    ):
        assert main(shlex.split(command)) == 0
        assert capsys.readouterr().out == output
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0
    run_scripts(page)
    for link in re.findall(r"\]\(([^)]+)\)", read(page)):
        assert (page.parent / link).exists(), link


def test_the_readme_fits_reach_the_optimum_of_scikit_learn():
    fits = run_scripts("README.md")
    X, y = load_breast_cancer(return_X_y=True)
    logistic = LogisticRegression(C=1 / (0.01 * len(y)), solver="newton-cholesky", tol=1e-12).fit(
        X, y
    )
    np.testing.assert_allclose(
        flat(fits["cancer"]), np.append(logistic.coef_, logistic.intercept_), atol=1e-5
    )
    X, y = load_diabetes(return_X_y=True)
    ridge = Ridge(alpha=0.01 * len(y) / 2).fit(X, y)
    np.testing.assert_allclose(
        flat(fits["diabetes"]), np.append(ridge.coef_, ridge.intercept_), rtol=1e-4
    )


def test_the_perplexity_is_that_of_torch():
    names = run_scripts("docs/language_models.md")
    logits, tokens = names["logits"].double(), names["tokens"]
    expected = torch.nn.functional.cross_entropy(
        logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten()
    ).exp()
    assert names["perplexity"] == pytest.approx(expected.item(), rel=1e-6)


def test_the_catalogue_is_what_the_registry_gives():
    for path, text in write_catalogue.pages():
        assert read(path) == text, "run tools/write_catalogue.py"


@pytest.mark.parametrize("name", CATALOGUE)
def test_each_loss_has_advice(name):
    assert f"| `{name}` |" in read("docs/choosing.md")
