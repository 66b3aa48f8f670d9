"""`fusedloss eval` gives the clean file's result, or one line that names the cause."""

import csv
import gzip
import io
import json
import os
import signal
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

import fusedloss as fl
from fusedloss.cli import files, main
from plain_evaluation import FIELDS, LEVELS, forecasts

CLEAN = "g,y,a\nZürich,1001.5,1002.5\nNA,2000,2003\nZürich,7,5\n"
EXPECTED = [("NA", 9.0), ("Zürich", 2.5)]
USUAL = ["--target", "y", "--pred", "a", "--loss", "mse"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives the output, or else the error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, form="json", fails=False):
        try:
            status = main(["eval", *arguments, "--format", form])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if fails:
            assert (status, out, err.count("\n")) == (2, "", 1)
            return err
        assert (status, err) == (0, "")
        return json.loads(out) if form == "json" else out

    return call


def write(content, name="t.csv"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize("suffixes", [["parquet"], ["csv"], ["tsv.gz", "parquet", "csv"]], ids=str)
def test_files_give_the_report_of_the_whole_table(run, monkeypatch, suffixes):
    monkeypatch.setattr(files, "_CELLS_PER_BATCH", 1)
    table = forecasts(20_000).sort_values("horizon")
    for k, rows in enumerate(np.split(np.arange(len(table)), [0, 100])):
        part, suffix = table.iloc[rows, :: 1 if k % 2 else -1], suffixes[k % len(suffixes)]
        if suffix == "parquet":
            part.to_parquet(f"part{k}.{suffix}", index=False)
        else:
            part.to_csv(f"part{k}.{suffix}", sep="," if suffix == "csv" else "\t", index=False)
    columns, loss = list(table.filter(like="q")), "quantile:quantile=" + "/".join(map(str, LEVELS))
    records = run(
        "part*",
        "part1*",
        "--target",
        "y",
        "--pred",
        *columns,
        "--loss",
        loss,
        "--by",
        "region",
        "horizon",
        "--weight",
        "w",
        "--missing",
        "omit",
    )
    report = fl.evaluate(
        table.y, table[columns], loss, table.w, table[["region", "horizon"]], "omit"
    )
    assert [(record["region"], record["horizon"]) for record in records] == report.groups * 9
    for field in FIELDS:
        np.testing.assert_allclose(
            [record[field] for record in records], getattr(report, field).ravel(), 1e-12
        )


SEMICOLONS = CLEAN.replace(",", ";")
# The content, the options that read it, and the message without them.
SAVED = {
    "byte-order mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), [], None),
    "semicolons": (SEMICOLONS, [], None),
    "spaces": (CLEAN.replace(",", " , "), [], None),
    "blank lines": (CLEAN.replace("\n", "\n\n"), [], None),
    "quoted": ('"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1], [], None),
    "decimal comma": (
        SEMICOLONS.replace(".", ","),
        ["--decimal", ","],
        "row 1 is '1001,5', not a number; --decimal",
    ),
    "thousands commas": (SEMICOLONS.replace("100", "1,00"), ["--thousands", ","], "--thousands"),
    "thousands points": (
        "g;y;a\nZürich;1.001;1.002\nNA;2.000;2.003\nZürich;7;5\n",
        ["--decimal", ",", "--thousands", "."],
        "1.001, which read two ways",
    ),
    "title": ("Forecasts,,\n,,\n" + CLEAN, ["--skip", "2"], "--skip"),
    "separator": (CLEAN.replace(",", "~"), ["--sep", "~"], "--sep"),
    "latin-1": (CLEAN.encode("latin-1"), ["--encoding", "latin-1"], "--encoding"),
    "utf-16": (CLEAN.encode("utf-16"), ["--encoding", "UTF-16"], "--encoding"),
    "totals": (CLEAN + "Total,3008.5,3010.5\n", ["--footer", "1"], "row 4 holds the totals"),
    "empty row": (
        CLEAN + ",,\n",
        ["--footer", "1"],
        "column 'y', row 4 is missing; --missing omit",
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(run, form):
    content, options, message = SAVED[form]
    arguments = [write(content), *USUAL, "--by", "g"]
    assert [(record["g"], record["mean"]) for record in run(*arguments, *options)] == EXPECTED
    if message:
        assert message in run(*arguments, fails=True)


@pytest.mark.parametrize(
    ("content", "mean"),
    [
        ("y,a\n1,1\n2,2\n3,3\n", 0),
        ("y,a\nTrue,0.5\nfalse,0.5\n", 0.25),
        ("g,y,a\n#1,0,2\nb,0,0\n", 2),
        ("g,y,a\n'em,0,3\nboys',0,0\nc,0,0\n", 3),
    ],
    ids=["no totals", "booleans", "no comment", "no quotes"],
)
def test_no_row_is_lost(run, content, mean):
    assert run(write(content), *USUAL)[0]["mean"] == mean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y,a\n1,2\n3,\n", "t.csv, column 'a', row 2 is missing"),
        (
            "y,a\n" + "1,2\n" * 300_000 + "1,#DIV/0!\n",
            "column 'a', row 300001 is '#DIV/0!', not a number",
        ),
        ("y,a\n" + "1,2\n" * 300_000 + "inf,1\n", "column 'y', row 300001 is inf"),
        ("y,a\n1,2\n3,4,5\n6,7,8\n", "line 3: expected 2 fields, found 3"),
        ("y,a\n" + "1,2\n" * 300_000 + "3\n", "line 300002: expected 2 fields, found 1"),
        ("y,a\n" + "".join(f"{k},{k}\n" for k in [*range(9), 36]), "row 10 holds the totals"),
        ("y,b\n1,2\n", "no column 'a'; its columns are: 'y', 'b'"),
        ("y,a,a\n1,2,3\n", "2 columns named 'a'"),
        ("", "is empty"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_located_and_nothing_is_printed(run, content, message):
    assert message in run(
        write(CLEAN, "good.csv"), write(content), *USUAL, "--missing", "omit", fails=True
    )


def test_other_errors(run):
    assert "no file matches" in run("*.csv", *USUAL, fails=True)
    assert "not a regular file" in run(".", *USUAL, fails=True)
    assert "nothing to evaluate" in run(write("y,a\n"), *USUAL, fails=True)
    assert "the losses are" in run(write(CLEAN), *USUAL, "msq", fails=True)
    assert "cut.csv.gz" in run(
        write(gzip.compress(CLEAN.encode())[:-12], "cut.csv.gz"), *USUAL, fails=True
    )
    assert "magic bytes" in run(write(CLEAN, "t.parquet"), *USUAL, fails=True)
    pd.DataFrame({"y": [1], "a": [[1]]}).to_parquet("t.parquet")
    assert "column 'a' holds BIGINT[], not numbers" in run("t.parquet", *USUAL, fails=True)


def test_columns_of_classes(run):
    arguments = ["--target", "y", "--pred", "p", "q", "--loss", "categorical_cross_entropy"]
    assert run(write("y,p,q\n0,0.25,0.75\n1,0,1\n"), *arguments)[0]["mean"] == pytest.approx(
        np.log(2)
    )
    assert run(write("y,p,q\n0,0,1\n"), *arguments)[0]["mean"] == np.inf
    assert "column 'q', row 1 is 2.0" in run(write("y,p,q\n0,0.5,2\n"), *arguments, fails=True)


def test_keys_keep_their_spelling_or_type(run):
    assert [
        record["g"] for record in run(write("g,y,a\n7,1,1\n007,1,1\n,1,1\n"), *USUAL, "--by", "g")
    ] == ["007", "7", None]
    duckdb.sql(
        "COPY (SELECT 1 y, 1 a, DATE '2024-01-02' d, "
        "TIMESTAMPTZ '2024-01-02 03:00:00+00' t) TO 't.parquet'"
    )
    (record,) = run("t.parquet", *USUAL, "--by", "d", "t")
    assert (record["d"], record["t"]) == ("2024-01-02", "2024-01-02 03:00:00+00:00")


def test_text_stays_text(run):
    name, key = "a\" FROM x; --'", "=g"
    table = pd.DataFrame({"y": 1, name: 3, key: ["=1+1", "@x", "a\x1b[2J", 'b,"\rc']})
    table.to_csv("it's [1].csv", index=False, quoting=csv.QUOTE_ALL)
    write("y\n1\n", "it's 1.csv")
    arguments = ["it's [1].csv", "--target", "y", "--pred", name, "--loss", "mse", "--by", key]
    assert [(record["model"], record[key], record["mean"]) for record in run(*arguments)] == [
        (name, label, 4) for label in table[key]
    ]
    rows = csv.reader(io.StringIO(run(*arguments, form="csv"), newline=""))
    assert [row[2] for row in rows] == ["'=g", "'=1+1", "'@x", *table[key][2:]]
    assert "\x1b" not in run(*arguments, form="table")


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert '".[eval]"' in run(write(CLEAN), *USUAL, fails=True)


def test_a_terminal_shows_progress_and_ctrl_c_stops(tmp_path):
    pty = pytest.importorskip("pty")
    rows = "SELECT 1.0::DOUBLE y, 2.0::DOUBLE a FROM range(50_000_000)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path / 't.parquet'}'")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "fusedloss", "eval", tmp_path / "t.parquet", *USUAL]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        shown = b""
        while b"rows" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 130)
    assert b"%" in shown
    assert b"Traceback" not in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
