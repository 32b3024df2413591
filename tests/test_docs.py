import importlib
import re

import pytest

from tests.conftest import ROOT
from tfkd.__main__ import COMMANDS

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "android_demo/README.md"])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@every_page
def test_commands_have_the_flags_shown(page):
    text = page.read_text().replace("\\\n", " ")
    for command, rest in re.findall(rf"tfkd ({'|'.join(COMMANDS)}) ([^`\n]*)", text):
        assert set(re.findall(r"(?<!\S)--(\w+)", rest)) <= {*importlib.import_module(f"tfkd.{command}").FLAGS, "help"}


@every_page
def test_the_names_shown_can_be_imported(page):
    for module, names in re.findall(r"^from (tfkd\S*) import (.*)", page.read_text(), re.MULTILINE):
        assert all(hasattr(importlib.import_module(module), name) for name in names.split(", ")), names


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_flag(command):
    shared, *sections = (ROOT / "docs/reference/commands.md").read_text().split("\n## ")
    (own,) = (section for section in sections if section.startswith(f"{command}\n"))
    assert set(importlib.import_module(f"tfkd.{command}").FLAGS) <= set(re.findall(r"`--(\w+)", shared + own))
