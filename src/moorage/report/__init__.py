"""Results as text, JSON, Markdown, CSV, SARIF, JUnit and HTML.

`report/pages/NAME.py` turns the result class of that name into a `Page`. Text, Markdown and HTML render any page, and
SARIF and JUnit any result's findings.
"""

from importlib import import_module

from msgspec import json

from moorage.answers.result import Result
from moorage.report.page import Page


def page_of(result: Result, brief: bool = True) -> Page:
    """A brief page aims at one screen."""
    page = Page(result, brief)
    import_module(f"{__name__}.pages.{type(result).__name__.lower()}").fill(page, result)
    page.close()
    return page


def render(result: Result, form: str, colour: bool = False, width: int = 120) -> str:
    if form == "json":
        return json.encode(result).decode() + "\n"
    if form in ("sarif", "junit"):
        from moorage.report import ci

        return ci.sarif(result) if form == "sarif" else ci.junit(result)
    if form == "html":
        from moorage.report.html import html_of

        return html_of(page_of(result, brief=False), result)
    from moorage.report import text

    page = page_of(result, brief=form not in ("wide", "csv"))
    if form == "csv":
        return text.csv(page)
    return text.markdown(page) if form == "markdown" else text.plain(page, colour, width)
