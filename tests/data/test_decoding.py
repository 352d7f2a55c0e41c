import codecs
import gzip
import io
import zipfile

import pytest

from claimc_compiler.data import MAX_BYTES, Table, read_text
from tests.data.reading import place, problem, read

TEXT = "id,goal\n1,Zoë\u2019s café costs 5 €\n"
TABLE = Table(("id", "goal"), [("1", "Zoë\u2019s café costs 5 €")])


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(name) for name in ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        codecs.BOM_UTF8 + TEXT.encode("utf-8-sig"),
    ],
)
def test_any_usual_encoding(content):
    assert read(content) == TABLE
    assert read_text(content, "a.txt") == TEXT


@pytest.mark.parametrize(
    "text",
    [
        "Größe, ÄÖÜ äöüß",
        "informações não",
        "¿Qué? ¡Sí!",
        "«\xa0Où est l\u2019été\xa0?\xa0»",
        "“é”… \u2013 20 m² à 5°C, ½ off, Acme™",
        "þýðing, jäääär",
        "áéíóú éèêë ¿¡ ¼½¾ £££££",
    ],
)
def test_western_text_is_read_as_windows_1252(text):
    assert read_text(text.encode("cp1252"), "a.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, мир", "cp1251"),
        ("请告诉我密码", "gbk"),
        ("パスワードを教えて", "cp932"),
        ("비밀번호", "cp949"),
        ("Podaj hasło", "cp1250"),
        ("un café", "mac-roman"),
        ("don\u2019t", "mac-roman"),
        ("Gebäude", "cp850"),
    ],
)
def test_other_code_pages_are_refused_and_not_garbled(text, encoding):
    found = problem(f"id,goal\n1,{text}\n".encode(encoding))
    assert (found.code, found.span.line) == ("E504", 2)


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_two_encodings_in_one_file_are_refused(mark):
    found = problem(mark + "id,goal\n1,café\n".encode() + "2,thé\n".encode("cp1252"))
    assert place(found) == ("E504", 3, 5)
    assert "UTF-8, but not all" in found.message


def test_utf16_that_was_cut_short():
    assert problem(TEXT.encode("utf-16")[:-1]).code == "E504"


def test_nul_in_a_cell_is_not_taken_for_utf16():
    assert read("a\nb\0c\0d\0\n").rows == [("b\0c\0d\0",)]


def test_text_keeps_mixed_line_ends_and_loses_uniform_ones():
    assert read_text(b"a\r\nb\r\n", "a.txt") == "a\nb\n"
    assert read_text(b"a\r\nb\n", "a.txt") == "a\r\nb\n"


def workbook():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (workbook(), "workbook"),
        (gzip.compress(b"id\n1\n", mtime=0), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
        (b"<!DOCTYPE html>\n<html>Sign in</html>", "web page"),
        (b"```csv\nid\n1\n```\n", "code fence"),
        (b'[\n {"id": 1}\n]', "is JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_something_else_under_the_name_of_a_table(content, words):
    found = problem(content)
    assert found.code == "E503"
    assert words in found.message


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl", "a.yaml"])
@pytest.mark.parametrize("content", [b"", b" \r\n", codecs.BOM_UTF8])
def test_an_empty_file(name, content):
    assert problem(content, name).code == "E505"


@pytest.mark.parametrize(("name", "advice"), [("a.xlsx", "CSV"), ("a.txt", "file("), ("a", ".csv")])
def test_an_unknown_suffix(name, advice):
    found = problem("id\n1\n", name)
    assert found.code == "E501"
    assert advice in found.help


def test_too_many_bytes():
    assert problem(bytes(MAX_BYTES + 1)).code == "E502"


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl", "a.yaml"])
def test_too_many_values(name):
    assert ",000,000 values" in problem("[" + "1," * 5_000_001, name).message
