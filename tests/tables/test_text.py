import gzip
import io
import random
import subprocess
import sys

import numpy as np
import pytest

import steadfit as sf
from tests.tables.samples import HEADER, assert_reads, matrix, notes, read, records, text

ROWS = records()
CLEAN = text(ROWS)
HEAD, *BODY = CLEAN.splitlines(keepends=True)
SUMS = ",".join(f"{sum(row[j] for row in ROWS):.2f}" for j in (2, 3, 4))


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def dated(pattern):
    return text(ROWS, day=lambda day: day.strftime(pattern))


SAME = {
    "clean": CLEAN,
    "tabs": text(ROWS, "\t"),
    "bars": text(ROWS, "|"),
    "spaces": text(ROWS, " "),
    "aligned": text(ROWS, " ").replace(" 1", " \t  1").replace("\n", "  \n   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons": text(ROWS, ";"),
    "decimal commas": text(ROWS, ";", number=lambda x: str(x).replace(".", ",")),
    "quoted decimal commas": text(ROWS, number=german),
    "thousands points": text(ROWS, ";", number=german),
    "thousands commas": text(ROWS, price="{:,}".format),
    "thousands spaces": text(ROWS, ";", number=lambda x: german(x).replace(".", "\u202f")),
    "thousands apostrophes": text(ROWS, price=lambda x: f"{x:,}".replace(",", "’")),
    "dollars": text(ROWS, price=lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})"),
    "euros": text(ROWS, ";", number=german, price=lambda x: f"{german(x)} €").encode("cp1252"),
    "a unit": text(ROWS, price="{} pts".format),
    "units beside": text(ROWS, number="{} cm".format, price=str),
    "true minus": CLEAN.replace(",-", ",−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": text(ROWS, "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "a stray quote at the end": CLEAN + '"',
    "no last line end": CLEAN.rstrip(),
    "title": "Survey of y, 2021\n\n" + CLEAN,
    "padded title": "Survey,,,,\nExported:,2022-01-01,,,\n,,,,\n" + CLEAN,
    "group names": "place,time,size,size,y\n" + CLEAN,
    "comments": "# made by hand, twice\n" + HEAD + "".join(BODY[:5]) + "# pause\n" + "".join(BODY[5:]),
    "NumPy's header": "# " + text(ROWS, " "),
    "Excel's separator line": "sep=;\n" + text(ROWS, ";"),
    "empty rows": CLEAN.replace("\n", "\n\n", 3) + ",,,,\n \n\n",
    "units row": HEAD + ",,cm,$,kg\n" + "".join(BODY),
    "totals": CLEAN + f"Total,,{SUMS}\n",
    "totals and a footnote": CLEAN + f"\nGrand total,2021-01-01,{SUMS}\n\nSource: a survey",
    "totals without a label": CLEAN + f",,{SUMS}\n",
    "totals in other words": CLEAN + f"Our total,2021-01-01,1,2,{SUMS.split(',')[-1]}\n",
    "totals and statistics": CLEAN + f"Sum,,{SUMS}\nMean,,1,2,3\nStd. dev.,,1,2,3\n",
    "totals first": HEAD + f"Total,,{SUMS}\n" + "".join(BODY),
    "a long preamble": "# about the survey\n" * 300 + CLEAN,
    "subtotal": HEAD + "".join(BODY[:9]) + "Subtotal Bonn,2021-01-01,1,2,3\n" + "".join(BODY[9:]),
    "repeated header": HEAD + "".join(BODY[:1]) + HEAD + "".join(BODY[1:]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEAD + "".join(BODY).replace("\n", ",\n"),
    "pandas' index": "," + HEAD + "".join(f"{i},{line}" for i, line in enumerate(BODY)),
    "R's row names": HEAD + "".join(f'"{i}",{line}' for i, line in enumerate(BODY, 1)),
    "case and spaces": text(ROWS, header=[f" {name.upper()} " for name in HEADER])
    .replace("Bonn", " BONN ", 2)
    .replace("New York", "new  york", 1)
    .replace("ö", "o\u0308", 1),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "named months": dated("%b %d, %Y"),
    "midnight in a zone": dated("%Y-%m-%dT02:00:00+02:00"),
    "midnight by the clock": dated("%a %d %B %Y 12:00 AM"),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them_give_the_clean_result(write, name):
    path = write(SAME[name])
    dataset = assert_reads(path, ROWS)
    assert dataset.n_dropped == 0
    X, reasons = dataset.encoding.encode(path)
    np.testing.assert_array_equal(np.delete(X, list(reasons), axis=0), dataset.rows.collect().X)


@pytest.mark.parametrize("name", SAME)
def test_the_result_does_not_depend_on_chunks(write, small_chunks, name):
    assert_reads(write(SAME[name]), ROWS, stream=True)


@pytest.mark.parametrize("name", [name for name in SAME if name != "group names"])
def test_the_header_is_found_without_the_help_of_a_name(write, name):
    position = "-2" if name.startswith("trailing") else "-1"
    assert_reads(write(SAME[name]), ROWS, position)


@pytest.mark.parametrize("separator", ",; \t")
def test_columns_without_a_header_are_chosen_by_position(write, separator):
    path = write(text(ROWS, separator, header=None))
    assert assert_reads(path, ROWS, "5").encoding.target == "column5"
    assert_reads(path, ROWS, 4, features=[0, 1, 2, 3])
    assert_reads(path, ROWS, "column5", features="1,2,3,4")


def test_years_can_be_names(write):
    dataset, block = read(write("2019,2020\n1,2\n3,5\n4,9\n"), "2020")
    assert dataset.encoding.names == ("2019",) and block.y.tolist() == [2, 5, 9]


def test_open_files_and_standard_input():
    assert_reads(io.StringIO(CLEAN), ROWS)
    script = (
        "from steadfit.data.dataset import as_dataset; print(as_dataset('-', 'y').rows.collect().y.sum())"
    )
    done = subprocess.run([sys.executable, "-c", script], input=SAME["gzip"], capture_output=True, check=True)
    assert float(done.stdout) == sum(row[4] for row in ROWS)


@pytest.mark.parametrize(
    ("content", "message", "option", "column"),
    [
        ('x,y\n950,1\n"1,234",2\n', "'1,234' at line 3.*--decimal", {"decimal": "point"}, [950, 1234]),
        ("x;y\n950;1\n1,234;2\n", "'1,234' at line 3.*--decimal", {"decimal": "comma"}, [950, 1.234]),
        ("x;y\n950;1\n1.234;2\n", "'1.234' at line 3.*--decimal", {"decimal": "comma"}, [950, 1234]),
        ("x,y\n03/04/1970,1\n01/01/1970,2\n", "'03/04/1970' at line 2.*--dates", {"dates": "mdy"}, [62, 0]),
    ],
)
def test_ambiguous_cells_name_the_option_that_settles_them(write, content, message, option, column):
    with pytest.raises(sf.DataError, match=message):
        read(write(content))
    assert read(write(content), **option)[1].X[:, 0].tolist() == column


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("x;y\n1.234;1,5\n2.500;2\n", [1234, 2500]),
        ('x,y\n"1,234",1.5\n"2,500",2\n', [1234, 2500]),
        ("x\ty\n1.234\t1\n2.500\t2\n", [1.234, 2.5]),
        ("x;y\n" + "1,234;1\n" * 400 + "0,5;2\n", [1.234] * 400 + [0.5]),
        ("x,y\n" + "02/01/1970,1\n" * 400 + "13/01/1970,2\n", [1] * 400 + [12]),
    ],
    ids=range(5),
)
def test_other_cells_settle_an_ambiguous_one(write, small_chunks, content, column):
    dataset, block = read(write(content))
    assert block.X[:, 0].tolist() == column
    assert matrix(dataset.encoding, write(content))[:, 0].tolist() == column


@pytest.mark.parametrize(("last", "first"), [("2.5", 1.234), ("1.234.567", 1234), ("2.345", 1.234)])
def test_the_last_cell_settles_a_column_of_three_decimals(write, small_chunks, last, first):
    assert read(write("x,y\n" + "1.234,1\n" * 900 + f"{last},2\n"))[1].X[0, 0] == first


@pytest.mark.parametrize("separator", ",;")
def test_a_late_decimal_stays_a_decimal(write, separator):
    content = "x,y\n" + "".join(f"{i % 7},{i % 5}\n" for i in range(50_000)) + "1.6,2\n"
    assert read(write(content.replace(",", separator)))[1].X[-1, 0] == 1.6


def test_every_row_left_out_is_reported_by_line(write, small_chunks):
    lines = ["Title", "", "x,kind,y", *(f"{i}.5,{'ab'[i % 2]},{i}" for i in range(300))]
    lines[10], lines[20], lines[30], lines[40] = "?,a,1", "1,NA,1", "1,a,n/a", "inf,a,1"
    lines[200], lines[210], lines[220], lines[230] = "tall,a,1", "1,a", "1,a,2,3", '1,"a,2'
    lines[5] = '2.5,"\na",2'  # takes two lines
    dataset, block = read(write("\n".join(lines) + "\n"))
    assert dataset.encoding.names == ("x", "kind=b") and dataset.n_dropped == 8
    assert sorted(set(range(4, 305)) - set(block.ids)) == [7, 12, 22, 32, 42, 202, 212, 222, 232]
    for words in ("'x' is missing: line 12", "lines 42 ('inf'), 202 ('tall')", "has 3: lines 212, 232"):
        assert words in notes(dataset)
    assert dataset.place(block.ids[-1]) == "line 304"


def test_a_late_accent_settles_the_encoding(write, small_chunks):
    content = "k,y\n" + "a,1\nb,2\n" * 20_000 + "é€,3\n"
    for encoding in ("utf-8", "cp1252"):
        assert read(write(content.encode(encoding)))[0].encoding.names == ("k=b", "k=é€")
    assert read(write("k,y\nд,1\nж,2\nж,3\n".encode("cp1251")), encoding="cp1251")[0].encoding.names == (
        "k=ж",
    )


def test_quoted_line_ends_never_split_a_row(write, small_chunks):
    content = "k,y\n" + "".join(f'"a\n{i % 2},\n""b""",{i}\n' for i in range(500))
    dataset, block = read(write(content))
    assert dataset.encoding.names == ('k=a 1, "b"',)
    assert block.y.tolist() == list(range(500)) and block.ids.tolist() == list(range(2, 1502, 3))


def test_a_category_called_total_or_average_is_data(write):
    content = "k,y\n" + "Good,1\nAverage,2\n" * 4
    assert read(write(content))[1].n == 8


def test_an_unlabelled_totals_row_of_numbers_is_left_out(write):
    dataset, block = read(write("x,y\n" + "".join(f"{i},{i * i}\n" for i in range(10)) + "45,285\n"))
    assert block.n == 10 and "line 12: it holds totals" in notes(dataset)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,\n2,\n", "has no values"),
        ("x,y\n1,a\n2,b\n", "must hold numbers.*'a' at line 2"),
        ("x,y\n1,5,2\n2,5,4\n3,5,3\n", "not a regular table.*lines 2, 3, 4"),
        ("x,z,y\n1,2,3\n4,5,6\n7,8", "truncated.*line 4"),
        (SAME["gzip"][:-20], "truncated"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ("x,y\n" + "".join(f"{'$€'[i % 2]}{i},{i}\n" for i in range(40)), "units differ"),
        ("x,y\n" + "".join(f"{i}.5{'%' * (i % 3 > 0)},{i}\n" for i in range(40)), "units differ"),
        ("x,y\n13/01/2020,1\n01/13/2020,2\n01/02/2020,3\n", "--dates"),
    ],
    ids=range(11),
)
def test_unusable_files_name_the_cause(write, content, message):
    with pytest.raises(sf.DataError, match=message):
        read(write(content))


def damaged(content, rng):
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.choice([1, 2, 5, 30])):
        at = rng.randrange(len(content) + 1)
        pieces = [
            b"",
            bytes([rng.randrange(256)]),
            rng.choice(b'",;\n\r\t #.-e%$\0').to_bytes(),
            b"1e999",
            b'""',
        ]
        content[at : at + rng.choice([0, 1, 1, 8, 200])] = rng.choice(pieces)
    return bytes(content[: rng.choice([None, None, None, rng.randrange(len(content) + 1)])])


@pytest.mark.parametrize("seed", range(2))
def test_damaged_files_give_a_result_or_a_clear_error(write, seed):
    rng, fitted = random.Random(seed), 0
    for _ in range(50):
        path = write(damaged(rng.choice(list(SAME.values())), rng))
        try:
            dataset, block = read(path, rng.choice(["y", "y", -1]))
            X = matrix(dataset.encoding, path)
        except (sf.DataError, sf.UsageError):
            continue
        assert np.isfinite(block.X).all() and np.isfinite(block.y).all() and len(X) >= block.n
        fitted += 1
    assert fitted > 10


@pytest.mark.parametrize("seed", range(20))
def test_irregular_lines_among_quoted_ones_leave_the_other_rows_whole(write, seed):
    rng, content, expected, n_ragged = random.Random(seed), "x,k,y\n", {}, 0
    labels = {"a": "a", '"b, c"': "b, c", '"d\ne ""f"""': 'd e "f"', '"g\r\n\r\nh "': "g h"}
    for i in range(300):
        odd = rng.choice(["\n", "1,a\n", '1,"a,b"\n', "1,a,2,3\n", "# c\n"]) if i > 30 and i % 17 == 0 else ""
        content, n_ragged = content + odd, n_ragged + odd.startswith("1")
        label = rng.choice(list(labels))
        expected[content.count("\n") + 1] = i + 0.5, labels[label], i % 7
        content += f"{i}.5,{label},{i % 7}\n"
    dataset, block = read(write(content))
    levels = dataset.encoding.inputs[1].levels
    found = [(x, levels[int(k)], y) for (x, k), y in zip(dataset.values.collect().X, block.y, strict=True)]
    assert dict(zip(block.ids.tolist(), found, strict=True)) == expected and dataset.n_dropped == n_ragged


def test_a_row_of_missing_words_is_counted_and_an_empty_one_is_not(write):
    dataset, block = read(write("x,y\n1.5,2\nNA,NA\n,\n2.5,4\n3.5,7\n"))
    assert (block.n, dataset.n_dropped) == (3, 1)


def test_tabs_round_an_empty_column_are_not_taken_for_alignment(write):
    dataset, block = read(write("y\tx\tz\n" + "".join(f"{i}\t{i % 3}\t\n" for i in range(20))))
    assert dataset.encoding.names == ("x",) and block.y.tolist() == list(range(20))
