from pathlib import Path

from nntool.importers.documentation import with_current_tables


def test_the_operator_page_is_current():
    page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    assert page == with_current_tables(page), "run: python -m nntool.importers.documentation docs/operators.md"
