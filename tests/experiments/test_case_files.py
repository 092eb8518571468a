import io
from datetime import datetime

import pytest
from openpyxl import Workbook

from steplens import SteplensError
from steplens.experiments import datasets
from steplens.experiments.case_files import MOST_BYTES, read_cases
from steplens.experiments.cases import Case, cells_of

CASES = [Case("Agent, who?\n第二行", "007", expected_tools=["a", "b"]), Case("Code of Namibia", "NA")]
CLEAN = 'input,expected,expected_tools\n"Agent, who?\n第二行",007,a;b\nCode of Namibia,NA,\n'


def workbook(*sheets):
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([cell[0] if isinstance(cell, tuple) else cell for cell in row])
            for column, cell in enumerate(row, 1):
                if isinstance(cell, tuple):
                    sheet.cell(sheet.max_row, column).number_format = cell[1]
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        'input;expected;expected_tools\n"Agent, who?\n第二行";007;"a;b"\nCode of Namibia;NA\n',
        'input\texpected\texpected_tools\n"Agent, who?\n第二行"\t007\ta; b\nCode of Namibia\tNA\t\n',
        CLEAN.replace("input,expected,expected_tools", " Input , EXPECTED,Expected Tools"),
        CLEAN.replace("input,expected,expected_tools", "问题,期望,期望工具").replace("a;b", "a；b"),
        "My cases; March,,\n\n" + CLEAN.replace("a;b\n", "a;b\n,,\n\n"),
        f"```csv\n{CLEAN}```\n",
    ],
    ids=[
        "clean",
        "BOM and CRLF",
        "semicolons",
        "tabs",
        "loose header",
        "Chinese header",
        "title and empty rows",
        "fenced",
    ],
)
def test_csv_as_people_save_it(text):
    assert read_cases("cases.csv", text.encode()) == CASES


def test_a_single_column_keeps_its_commas():
    assert read_cases("c.csv", b"input\nHello, world\n") == [Case("Hello, world")]


def test_jsonl_takes_lists_and_keeps_numbers_as_written():
    lines = '{"Input": "q", "expected": 1.50, "expected_tools": ["a"], "topic": "x"}\n\n{"input": "r", "expected_tools": []}'
    assert read_cases("c.jsonl", lines.encode()) == [
        Case("q", "1.50", expected_tools=["a"], extra={"topic": "x"}),
        Case("r", expected_tools=[]),
    ]


def test_excel_cells_are_read_as_they_are_shown():
    rows = [["My cases"], [], ["Input", "Expected"], ["a", (7, "000")], ["b", 42.0], ["c", (0.25, "0%")], ["d", "NA"]]
    cases = read_cases("c.xlsx", workbook([["notes"]], rows))
    assert [case.expected for case in cases] == ["007", "42", "25%", "NA"]


@pytest.mark.parametrize(
    "name, data, words",
    [
        ("c.csv", "input\nok\n天气\n".encode("gbk"), "row 3 is not in the UTF-8"),
        ("c.csv", "input\nok\n".encode("utf-16"), "row 1 is not in the UTF-8"),
        ("c.csv", b"input,expected\na,b\nhello, world,c\n", "row 3 has more cells"),
        ("c.csv", b'input,expected\na,b\n"open,c\nd,e\n', "row 3 has a quote"),
        ("c.csv", b"input,expected\n,b\n", "row 2 has no input"),
        ("c.csv", b"input,Input\na,b\n", "two columns for input"),
        ("c.csv", b"input,expcted\na,b\n", "did you mean expected"),
        ("c.csv", b"a,b\n1,2\n", "no column called input"),
        ("c.csv", b"input\n", "has no cases"),
        ("c.csv", b'input,expected_number\na,"1,234"\n', "row 2: expected_number '1,234' has a comma"),
        ("c.csv", b"input,expected_pattern\na,(\n", "row 2: .* not a regular expression"),
        ("c.csv", b"input\n" + b"a\n" * 10_001, "more than 10,000 cases"),
        ("c.csv", b"a" * (MOST_BYTES + 1), "larger than 20 MB"),
        ("c.jsonl", b'{"input": "a"}\n{"input": \n', "row 2 is not JSON"),
        ("c.xlsx", b"text", "no Excel workbook"),
        ("c.xlsx", workbook([["input"], ["a"]], [["input"], ["b"]]), "one sheet a file"),
        ("c.xlsx", workbook([["input", "expected"], ["a", "=1+1"]]), "row 2: expected is a formula"),
        ("c.xlsx", workbook([["input", "expected"], ["a", datetime(2026, 1, 2)]]), "row 2: expected is a date"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_the_cause(name, data, words):
    with pytest.raises(SteplensError, match=words):
        read_cases(name, data)


def test_a_case_survives_the_editor():
    case = Case("q", expected_number=1e-7, expected_tools=[], in_order=False, expected_arguments={"t": {"城市": 1}})
    assert datasets.edited_cases([cells_of(case), {"input": " "}], []) == [case]


def test_a_saved_dataset_is_not_overwritten_by_accident(database):
    reference = datasets.save_dataset(database, "mine", CASES)
    with pytest.raises(SteplensError, match="already a dataset"):
        datasets.save_dataset(database, "mine", CASES[:1])
    assert datasets.load_dataset(database, reference) == CASES


def test_bundled_datasets_load_and_a_page_cannot_name_a_path(database):
    assert "bundled:weather" in (references := datasets.dataset_references(database))
    assert all(datasets.load_dataset(database, reference) for reference in references)
    for reference in ("cases.csv", "bundled:../datasets/weather"):
        with pytest.raises(SteplensError, match="There is no dataset"):
            datasets.load_dataset(database, reference)
