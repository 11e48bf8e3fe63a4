"""The same table, saved as people save it, gives the same ``Dataset``."""

import gzip
import re
import zipfile

import numpy as np
import pytest

import gpu_ids
from gpu_ids import InputError
from gpu_ids.data.dataset import SetAside
from tests.helpers import planted

FLOWS = planted(60, noise=2)
CSV = FLOWS.to_csv(index=False)
LINES = CSV.splitlines(keepends=True)

VARIANTS = {
    "clean": CSV,
    "semicolons and decimal commas": FLOWS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FLOWS.to_csv(index=False, decimal=","),
    "tabs": FLOWS.to_csv(index=False, sep="\t"),
    "bars": FLOWS.to_csv(index=False, sep="|"),
    "all quoted": FLOWS.to_csv(index=False, quoting=1),
    "byte-order mark": "\ufeff " + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "upper case": CSV.upper(),
    "mixed case": "".join(LINES[:30]) + "".join(LINES[30:]).upper(),
    "padded": CSV.replace(",", " , "),
    "empty rows": "\n" + "".join(LINES[:9]) + "\n,,,,,\n  \n" + "".join(LINES[9:]) + ",,,,,\n\n",
    "title": "Flows, June\n\n" + CSV,
    "padded title": "Flows of June,,,,,\n,,,,,\n" + CSV,
    "group headings": "Flow,Flow,Size,Size,Kind,Kind\n" + CSV,
    "full-width letters": CSV.replace("tcp", "ｔｃｐ", 3).replace("5", "５", 9),
    "Excel's separator line": "sep=;\n" + FLOWS.to_csv(index=False, sep=";"),
    "repeated header": "".join([*LINES[:20], LINES[0], *LINES[20:]]),
    "repeated header, mark and all": "".join(
        ["\ufeff", *LINES[:20], "\ufeff", LINES[0], *LINES[20:]]
    ),
    "pandas index": FLOWS.to_csv(),
    "trailing separator": CSV.replace("\n", ",\n"),
    "total row": CSV + "Total,1,2,3,,\n",
    "row of dashes": "".join([LINES[0], ",,-,-,,\n", *LINES[1:]]),
    "no final newline": CSV.rstrip(),
    "ARFF": "% flows\n@RELATION x\n"
    + "".join(f"@attribute '{name}' {{a, b}} \n" for name in FLOWS)
    + "\n@data\n"
    + "".join(LINES[1:]).replace("tcp", "'tcp'"),
    "label first": FLOWS[["label", *FLOWS.columns[:-1]]].to_csv(index=False),
}


@pytest.fixture
def load(tmp_path):
    def load(content, name="flows.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return gpu_ids.load(tmp_path / name, **options)

    return load


def check_is_flows(data):
    assert data.X.columns.str.lower().tolist() == FLOWS.columns[:-1].tolist()
    np.testing.assert_array_equal(data.X.iloc[:, :4], FLOWS.iloc[:, :4])
    nominal = data.X.iloc[:, 4]
    assert nominal.str.lower().tolist() == FLOWS.proto.tolist() and len(nominal.cat.categories) == 3
    assert data.labels.str.lower().tolist() == FLOWS.label.tolist() and data.labels.nunique() == 3
    np.testing.assert_array_equal(data.y, FLOWS.label != "benign")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(load, variant):
    check_is_flows(load(VARIANTS[variant]))


def test_other_containers(load, tmp_path):
    check_is_flows(load(gzip.compress(CSV.encode()), "flows.csv.gz"))
    with zipfile.ZipFile(tmp_path / "flows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("days/b.parquet", FLOWS[20:].to_parquet(index=False))
        archive.writestr("days/a.csv.gz", gzip.compress("".join(LINES[:21]).encode()))
        archive.writestr("__MACOSX/days/._a.csv", b"\0")
    check_is_flows(gpu_ids.load(tmp_path / "flows.zip"))
    indexed = FLOWS.astype({"proto": "category"}).set_axis(np.arange(60) ** 2)
    check_is_flows(load(indexed.to_parquet(), "flows.parquet"))
    check_is_flows(gpu_ids.load(indexed))


def test_folders_and_globs_join_files_by_column_name(tmp_path):
    FLOWS[:25].to_csv(tmp_path / "a.csv", index=False)
    FLOWS[25:].iloc[:, ::-1].assign(extra=1).to_csv(tmp_path / "b.csv", index=False, sep=";")
    (tmp_path / "README.txt").write_text("Two files.")
    for data in (gpu_ids.load(tmp_path), gpu_ids.load(tmp_path / "*.csv", tmp_path / "a.csv")):
        check_is_flows(data)
        assert data.excluded == {"extra": "not in every file"}


def test_rows_set_aside_are_counted_with_their_first_line(load):
    odd = ["1,2\n", "\n", LINES[0], "1,2,3,4,tcp,\n", ",,,,,\n", "1,2,3,4,tcp,dos,9\n"]
    data = load("".join(["Title\n", *LINES[:5], *odd, *LINES[5:]]))
    check_is_flows(data)
    assert set(data.origins[0].set_aside) == {
        SetAside("wrong number of cells", 2, 7),
        SetAside("empty", 2, 8),
        SetAside("repeated header", 1, 9),
        SetAside("no label", 1, 10),
    }


def test_infinities_and_stray_words_are_missing_and_counted(load):
    cells = [
        "Infinity",
        "inf",
        "-INF",
        " NaN",
        "",
        "N/A",
        "oops",
        "1e3",
        " 7",
        "-1",
        '"1,234.5"',
        "0x1F",
    ]
    data = load("rate,n,label\n" + "".join(f"{cell},1,benign\n" for cell in cells))
    np.testing.assert_array_equal(data.X.rate, [*[np.nan] * 7, 1000, 7, -1, 1234.5, 31])
    assert (data.origins[0].infinite, data.origins[0].stray) == ({"rate": 3}, {"rate": 1})


def test_a_word_after_the_first_block_does_not_make_a_column_nominal(load):
    data = load("n,m,label\n" + "123456,1,benign\n" * 400_000 + "oops,1.5,dos\n")
    assert data.X.n.isna().sum() == 1 and data.X.m.iloc[-1] == 1.5


def test_thousands_are_read_where_the_decimal_mark_is_plain(load):
    assert load("a;b;label\n1.234;0,5;benign\n1.234.567,5;2;dos\n").X.a.tolist() == [
        1234,
        1234567.5,
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a;label\n1,234;benign\n2,500;dos\n", "could mark decimals or thousands"),
        ("a;label\n" + "1.5;benign\n" * 500 + "2,5;dos\n", "holds '2,5'"),
        ("1,2,benign\n3,4,dos\n", "line 1 holds data"),
        ("@relation x\n@attribute a real\n@attribute class {x}\n@data\n{0 1}\n", "sparse ARFF"),
        ("just some words\nand more\n", "no columns were found"),
        ("a,label\n1,NeedManualLabel\n", "no flow has a label"),
        ("a,label\n1,good\n2,bad\n", "holds: bad, good. Name the benign one with --benign"),
        ("a,label\n1,0\n2,1\n3,2\n", "the benign label cannot be told"),
        ("a,label\n1,benign\n2,0\n3,1\n", "the benign label cannot be told"),
        ("src_ip,label\n1,benign\n2,dos\n", "no column is left"),
        ("a,label\n" + "x" * 1_100_000 + ",benign\n", "longer than 1 MiB"),
        ("a," * 10_000 + "label\n", "10,001 columns; the limit is 10,000"),
        ("url,label\n" + "".join(f"u{i},benign\n" for i in range(2001)), "--drop"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_told_is_refused(load, content, words):
    with pytest.raises(InputError, match=re.escape(words)):
        load(content)
