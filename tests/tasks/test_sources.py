"""Workbooks, archives and many files give the plain file's trials, and nobody is merged or lost unsaid."""

import bz2
import datetime
import io
import lzma
import zipfile
from compression import zstd

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosslevel.core.errors import InputError
from crosslevel.core.tables import read_table
from crosslevel.linking.commands import score
from crosslevel.tasks import files, read_trials

TASK = "two-choice"
ROWS = [["subject", "choice", "rt"], ["007", 1, 0.5], ["007", 0, 0.75], [7, 1, 1], [7, None, None]]
TEXT = "subject,choice,rt\n007,1,0.5\n007,0,0.75\n7,1,1\n7,,\n"
CLEAN = [["007", 1, 0.5], ["007", 0, 0.75], ["7", 1, 1], ["7", -9, -9]]


def cells(reading, *names):
    return reading.trials[list(names or ROWS[0])].astype(object).fillna(-9).to_numpy().tolist()


def save(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in contents]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(sheets, change=lambda book: None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(buffer)
    return buffer.getvalue()


def open_document(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        stored = f' office:value-type="float" office:value="{value}"' * (value is not None)
        return f"<table:table-cell{stored}/>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    sheet = f'<office:spreadsheet><table:table table:name="A">{body}</table:table></office:spreadsheet>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": sheet})


def people(*subjects, header="subject"):
    return f"{header},choice,rt\n" + "".join(f"{subject},1,0.5\n{subject},0,0.6\n" for subject in subjects)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.csv.bz2", lambda: bz2.compress(TEXT.encode())),
        ("t.csv.XZ", lambda: lzma.compress(TEXT.encode())),
        ("t.csv.zst", lambda: zstd.compress(TEXT.encode())),
        ("t.zip", lambda: zipped({"a/t.csv": TEXT, "__MACOSX/a/._t.csv": "\0", "README.txt": "Our data"})),
        ("t.zip", lambda: zipped({"t.xlsx": workbook({"A": ROWS}), "t.pdf": "\0"})),
        ("t.xlsx", lambda: workbook({"A": [["Spring, by subject"], [], *([None, *row] for row in ROWS)]})),
        ("t.ods", lambda: open_document([["Spring"], *ROWS])),
        ("t.xls", lambda: TEXT.replace(",", "\t").encode()),  # as some programs call their text
    ],
)
def test_every_packing_gives_the_same_trials_and_a_damaged_one_a_message(name, pack, tmp_path):
    assert cells(read_trials(save(tmp_path, {name: pack()}), TASK)) == CLEAN
    with pytest.raises(InputError, match=name):
        read_trials(save(tmp_path, {name: pack()[:10]}), TASK)


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    def change(book):
        book["A"]["A2"].number_format = "000"
        book["A"].merge_cells("A2:A3")
        book["Old"].sheet_state = "hidden"

    day = datetime.date(2024, 2, 1)
    rows = [[*ROWS[0], "day", "label"], [7, True, 0.5, day, "=1+1"], *ROWS[2:4], [7, "#N/A", None]]
    sheets = {"Key": [["choice", "1 is upper"], ["rt", "seconds"]], "A": rows, "Old": ROWS}
    reading = read_trials(save(tmp_path, {"t.xlsx": workbook(sheets, change)}), TASK)
    assert cells(reading) == CLEAN and cells(reading, "day", "label")[0] == ["2024-02-01", "=1+1"]
    notes = " ".join(reading.notes)
    assert "Sheets: A." in notes and "hidden sheet 'Old'" in notes and "'Key', which lacks" in notes


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("C3", "=C2*2", r"sheet 'A', row 3: rt holds '=C2\*2'"),
        ("C3", "#DIV/0!", "row 3: rt holds '#DIV/0!'"),
        ("C3", datetime.date(2024, 5, 1), "row 3: rt holds '2024-05-01'"),
        ("XFD1048576", 1, "stray cell"),
    ],
)
def test_a_cell_that_is_no_time_is_named(place, value, message, tmp_path):
    book = workbook({"A": ROWS}, lambda book: book["A"].__setitem__(place, value))
    with pytest.raises(InputError, match=message):
        read_trials(save(tmp_path, {"t.xlsx": book}), TASK)


def test_sheets_are_subjects_or_groups_and_can_be_chosen(tmp_path):
    own = [row[1:] for row in ROWS[:3]]
    means = [ROWS[0], ["all", 0.5, 0.6, "a stray remark"]]
    file = save(tmp_path, {"t.xlsx": workbook({"007": own, "7": own, "Means": means})})
    with pytest.raises(InputError, match="sheet 'Means', row 2"):
        read_trials(file, TASK)
    assert read_trials(file, TASK, keep={"sheet!=": "means"}).trials["subject"].tolist()[1:3] == ["007", "7"]
    assert set(read_trials(file, TASK, keep={"sheet": 7}).trials["subject"]) == {"t"}
    file = save(tmp_path, {"t.xlsx": workbook({"on": ROWS, "off": ROWS})})
    assert cells(read_trials(file, TASK, {"condition": "sheet"}), "condition")[3:5] == [["on"], ["off"]]


@pytest.mark.parametrize("name", ["t.zip", "t.xlsx", "t.csv.xz"])
def test_the_limit_is_on_what_a_file_unpacks_to(name, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    half = b"1,1\n" * (2**17 + 1)
    members = {"a.csv": half, "b.csv" if name == "t.zip" else "[Content_Types].xml": half}
    with pytest.raises(InputError, match="over 1 MB unpacked"):
        read_trials(
            save(tmp_path, {name: lzma.compress(2 * half) if "xz" in name else zipped(members)}), TASK
        )


def test_files_with_subjects_of_their_own_are_groups(tmp_path):
    paths = save(tmp_path, {"s1_old_men.csv": people(1, 2), "s1_young.txt": people(3, 4)})
    for columns, groups in (
        ({}, ["s1_old_men", "s1_young"]),
        ({"condition": "file:*_{}"}, ["old_men", "young"]),
        ({"condition": ""}, ["all"]),
    ):
        assert read_trials(paths, TASK, columns).trials["condition"].unique().tolist() == groups
    with pytest.raises(InputError, match="'s1_young' does not fit"):
        read_trials(paths, TASK, {"condition": "file:*_{}_*"})
    each_alone = save(tmp_path, {"a.csv": people(1), "b.csv": people(2)})
    assert set(read_trials(each_alone, TASK).trials["condition"]) == {"all"}


def test_a_subject_in_two_files_is_never_merged_unasked(tmp_path):
    paths = save(tmp_path, {"pd.csv": people(1, 2, header="subjID"), "hc.csv": people(1, 3, header="subjID")})
    with pytest.raises(InputError, match=r"hc.csv, line 2: subject 1 is also in .*pd.csv.*file\+subjID"):
        read_trials(paths, TASK)
    apart = read_trials(paths, TASK, {"subject": "file+subjID"}).trials
    assert apart["subject"].unique().tolist() == ["pd 1", "pd 2", "hc 1", "hc 3"]
    assert apart["condition"].unique().tolist() == ["pd", "hc"]
    for columns in ({"condition": "file"}, {"session": "file"}, {"session": ""}):
        reading = read_trials(paths, TASK, columns)
        assert reading.trials["subject"].nunique() == 3 and "same people: 1." in " ".join(reading.notes)
    paths = save(tmp_path, dict.fromkeys(["pd/01.csv", "hc/01.csv"], "choice,rt\n1,0.5\n"))
    with pytest.raises(InputError, match=r"subject=folder\+file"):
        read_trials(paths, TASK)
    assert cells(read_trials(paths, TASK, {"subject": "folder+file"}), "subject") == [["pd 01"], ["hc 01"]]


def test_a_test_file_goes_on_from_its_training_file_but_not_before_it(tmp_path):
    texts = {
        "sub-007_train.csv": "pair,choice,reward\nAB,A,1\nCD,D,0\n",
        "sub-007_test.csv": "pair,choice\nAC,A\n",
    }
    paths, columns = save(tmp_path, texts), {"subject": "file:sub-{}_*", "phase": "file:*_{}"}
    reading = read_trials(paths, "probabilistic-selection", columns)
    assert cells(reading, "subject", "trial", "reward") == [["007", 1, 1], ["007", 2, 0], ["007", 3, -9]]
    with pytest.raises(InputError, match="give the files in its order"):
        read_trials(paths[::-1], "probabilistic-selection", columns)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.permutations(["choice", "rt"]), min_size=2, max_size=6))
def test_files_keep_their_order_whatever_that_of_their_columns(tmp_path_factory, orders):
    tables = {f"{9 - i}.csv": pd.DataFrame({"choice": [0, 1], "rt": i + 1})[o] for i, o in enumerate(orders)}
    paths = save(tmp_path_factory.mktemp("files"), {n: t.to_csv(index=False) for n, t in tables.items()})
    expected = [[name[0], *row] for name, t in tables.items() for row in t[["choice", "rt"]].values.tolist()]
    assert cells(read_trials(paths, TASK)) == expected


def test_a_column_that_may_be_the_subject_is_not_passed_over(tmp_path):
    file = save(tmp_path, {"t.csv": people(1, 1, 1, 2, 2, 2, header="ID")})
    with pytest.raises(InputError, match="--column subject=ID"):
        read_trials(file, TASK)
    assert set(read_trials(file, TASK, {"subject": ""}).trials["subject"]) == {"t"}


def test_labels_are_the_same_however_accents_and_whole_numbers_are_stored(tmp_path):
    paths = save(tmp_path, {"a\u0302ge\u0301.csv": people("1.0", 1, "007"), "b.csv": people("2.0", 3)})
    trials = read_trials(paths, TASK, keep={"file": "âgé"}, columns={"condition": "file"}).trials
    assert trials["subject"].unique().tolist() == ["1", "007"] and set(trials["condition"]) == {"âgé"}


def test_options_tell_007_from_7(tmp_path):
    file = save(tmp_path, {"t.csv": TEXT})
    assert cells(read_trials(file, TASK, keep={"subject!=": "007"})) == CLEAN[2:]
    renamed = read_trials(file, TASK, recode={"subject": {7: "x"}})
    assert renamed.trials["subject"].unique().tolist() == ["007", "x"]


def test_the_notes_say_what_was_read_and_left_out(tmp_path):
    text = "Spring\n,Participant,stage,resp,RT\n0,a,practice,1,1\n\n1,a,real,1,1\n2,b,real,0,1\n3,b,real,,\n"
    assert read_trials(save(tmp_path, {"t.csv": text}), TASK, keep={"stage!=": "practice"}).notes[:4] == [
        "Read 3 trials of 2 subjects in 1 condition, 1 without a choice. Each has 1 to 2 trials.",
        "Rows left out by --keep stage!=practice: 1.",
        "Columns: subject from Participant, choice from resp, rt from RT. Kept without a role: stage.",
        "Left out 1 row above a header, 1 empty row, 1 column without a header.",
    ]


def test_labels_headers_and_file_names_stay_text(tmp_path):
    def text(*subjects):
        return people(*subjects).replace("rt\n", "rt,=2+2,<i>\n").replace("0.5\n", "0.5,@A1,x\n")

    paths = save(tmp_path, {"=1+1.csv": text("007", 7), "$_$ & co.csv": text("<b>", "-A1")})
    result = score(paths, TASK, out=tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<i>" not in page and "&lt;i&gt;" in page and "$_$ &amp; co" in page
    raw = pd.read_csv(tmp_path / "out/trials.csv", dtype=str, header=None).stack().dropna()
    assert not raw.str.match("[-=+@]").any() and {"007", "7", "<b>", "'=1+1", "'=2+2"} <= set(raw)
    assert read_table(tmp_path / "out/scores.csv")["subject"].unique().tolist() == ["007", "7", "<b>", "-A1"]
    pd.testing.assert_frame_equal(read_trials(tmp_path / "out/trials.csv", TASK).trials, result.trials)
