"""The manual's code runs, its quotations are true, and its links lead somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

from datastreams import registry
from datastreams.checks import check_streams
from datastreams.conf import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("page", ["docs/pipelines.md", "docs/state.md", "docs/testing.md"])
def test_a_pages_code_runs_and_passes_the_checks(page, monkeypatch):
    module = types.ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    for declared in (registry.topics, registry.pipelines, registry.sources):
        declared.clear()
    exec("\n".join(snippets(page)), vars(module))
    assert registry.pipelines
    assert check_streams() == []
    for name, test in vars(module).items():
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize(
    "page", ["README.md", "docs/examples/payments.md", "docs/examples/order-totals.md"]
)
def test_quoted_code_is_the_examples_own(page):
    sources = [path.read_text() for path in (ROOT / "sourcesink").rglob("*.py")]
    assert snippets(page)
    for snippet in snippets(page):
        assert any(snippet in source for source in sources), snippet


def test_every_setting_is_described():
    text = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.__struct_encode_fields__ if f"`{name}`" not in text] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_every_page_has_one():
    linked, broken = set(), []
    for page in PAGES:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert [page.name for page in PAGES[1:] if page not in linked] == []
