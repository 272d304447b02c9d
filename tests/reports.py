"""The words of a report, whose figures are laid out but not saved."""

import html
import re
from unittest import mock

import vader_core


def report_text(folder, *inputs, **options):
    with mock.patch(
        "vader_core._internal.report.page.save", lambda _, stem: stem.with_suffix(".png").touch()
    ):
        vader_core.report(inputs, output=folder / "report.html", force=True, **options)
    body = (folder / "report.html").read_text().partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
