"""Slides and quizzes, made from the notebooks."""

import contextlib
import io
import re
import runpy
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest

from course_utils import cli
from course_utils.checks.engine import Kind, all_questions
from course_utils.errors import InputError
from course_utils.teaching.authoring import program
from course_utils.teaching.lectures import deck, quiz, quiz_files

ROOT = Path(__file__).parents[2]
each_lesson = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)
QTI = "{http://www.imsglobal.org/xsd/ims_qtiasiv1p2}"


def checks_of(path, versions=3):
    return quiz.checks_of(
        nbformat.read(path, 4), ROOT / "solutions/quizzes" / f"{path.stem}.py", versions, "seed"
    )


@each_lesson
def test_a_deck_has_every_prediction_before_its_result_and_every_figure(path):
    notebook = nbformat.read(path, 4)
    slides = deck.slides(notebook, "Advice.\n\nAn answer.")
    kinds = [slide.kind for slide in slides]
    assert kinds.count("poll") == sum(cell.source.count("**Predict") for cell in notebook.cells)
    for after in " ".join(kinds).split("poll")[1:]:
        assert "result" in after or not any(cell.get("outputs") for cell in notebook.cells)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(slide.body for slide in slides)
    assert all(o.data["image/png"][:60] in shown for o in outputs if "image/png" in o.get("data", {}))
    assert (kinds[0], *kinds[-2:]) == ("title", "takeaways", "discuss")
    assert slides[0].notes[0] == "Advice." and slides[-1].notes == ["An answer."]


@pytest.mark.slow
def test_slides_work_offline_and_fit(browser, tmp_path):
    assert cli.main(["slides", "9", "--out", str(tmp_path / "slides")]) == 0
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.route(re.compile("^http"), lambda route: (trouble.append(route.request.url), route.abort()))
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto((tmp_path / "slides/09_wmma.html").as_uri())
    page.wait_for_function("Reveal.isReady()")
    assert "Misconceptions" in page.evaluate("Reveal.getSlideNotes()")
    while not page.evaluate("Reveal.isLastSlide()"):
        page.keyboard.press("ArrowRight")
        assert page.evaluate("Reveal.getCurrentSlide().offsetHeight") <= 720
    assert "<strong>Padding in PyTorch.</strong>" in page.evaluate("Reveal.getSlideNotes()")
    assert page.locator("math").count() and not trouble
    (tmp_path / "mine.txt").touch()
    assert cli.main(["slides", "9", "--out", str(tmp_path)]) == 2


@each_lesson
def test_both_quiz_files_mark_each_question_as_its_key_does(path):
    checks = checks_of(path)
    assert [check.name for check in checks] == [name for name in all_questions() if name[:2] == path.name[:2]]
    items = [(check.name, item) for check in checks for item in check.versions]
    archive = zipfile.ZipFile(io.BytesIO(quiz_files.for_canvas("A & B", checks)))
    listed = [
        file.get("href")
        for file in ElementTree.fromstring(archive.read("imsmanifest.xml")).findall(".//{*}file")
    ]
    assessment = ElementTree.fromstring(archive.read(listed[0]))
    picks = [each.text for each in assessment.iter(f"{QTI}selection_number")]
    assert picks == ["1"] * sum(len(check.versions) > 1 for check in checks)
    moodle = [
        q
        for q in ElementTree.fromstring(quiz_files.for_moodle("A & B", checks))
        if q.get("type") != "category"
    ]

    for (name, item), canvas, question in zip(items, assessment.iter(f"{QTI}item"), moodle, strict=True):
        [condition] = [
            each for each in canvas.iter(f"{QTI}respcondition") if each.findtext(f"{QTI}setvar") == "100"
        ]
        accepted = [each.text for each in condition.iter(f"{QTI}varequal")]
        right = [answer for answer in question.findall("answer") if answer.get("fraction") == "100"]
        key = all_questions()[name]
        assert "Hint" not in question.findtext("questiontext/text")
        if key.kind == Kind.TRUE_FALSE:
            assert right[0].findtext("text") == str(key.answer).lower()
        elif key.kind == Kind.MULTIPLE_CHOICE:
            assert right == [question.findall("answer")["abcdefgh".index(key.answer)]]
        if item.choices:
            labels = [label.get("ident") for label in canvas.iter(f"{QTI}response_label")]
            assert accepted == [labels[{True: 0, False: 1, **dict(zip("abcdefgh", range(8)))}[key.answer]]]
        elif item.spellings:
            assert accepted == [answer.findtext("text") for answer in right] == item.spellings
        else:
            low, high = (float(condition.findtext(f".//{QTI}{end}")) for end in ("vargte", "varlte"))
            assert low <= item.number <= high and high - low == pytest.approx(2 * item.margin, abs=2e-4)
            assert (float(right[0].findtext("text")), float(right[0].findtext("tolerance"))) == (
                item.number,
                item.margin,
            )


@pytest.mark.parametrize(
    "module", ["01", "02", "03", "04", "05", "07", "11", "12", "13", "14", "15", "16", "17", "18"]
)
def test_fresh_code_prints_its_answer_with_the_lessons_own_definitions(module):
    [path] = ROOT.glob(f"notebooks/{module}_*.ipynb")
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    statements = [each for each in program.parse_all(cells[1:]) if each.kind != program.Kind.OTHER]
    tried = 0
    for check in checks_of(path, 100):
        for item in check.versions if len(check.versions) > 1 else []:
            if code := re.search(r"```python\n(.*?)```", item.text, re.DOTALL):
                uses = {name for statement in program.parse(code[1]) for name in statement.uses}
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec("\n".join([*(s.source for s in program.needed(statements, *uses)), code[1]]), {})
                assert (
                    printed.getvalue().strip() in item.spellings or float(printed.getvalue()) == item.number
                )
                tried += 1
    assert tried


def test_fresh_numbers_are_not_the_lessons_and_a_changed_check_is_noticed():
    path, key = ROOT / "notebooks/03_tf32.ipynb", all_questions()["03.4"]
    versions = checks_of(path)[3].versions
    assert len({item.number for item in versions} - {key.answer}) == 3
    assert not any("1024 ×" in item.text or key.why in item.feedback for item in versions)
    recipe = runpy.run_path(str(ROOT / "solutions/quizzes/03_tf32.py"))["quiz"].recipes[4]
    with pytest.raises(InputError, match="03.4 no longer says '1024 × 1024'"):
        list(recipe.versions("03.4", "Two 999 × 999 matrices", key))
    assert quiz.checks_of(nbformat.read(path, 4), ROOT / "none.py", 3, "seed")[3].is_stale
