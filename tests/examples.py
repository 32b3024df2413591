"""The manual's code blocks."""

import re
import shlex

from tests.conftest import ROOT
from tfkd.__main__ import COMMANDS


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def files(page):
    """Blocks that open with their file's name in a comment."""
    return {named[1]: code for code in blocks(page, r"\w+") if (named := re.match(r"# (\w+\.\w+)\n", code))}


def commands(page):
    """The arguments of each `tfkd` command, from blocks and tables, in the page's order."""
    text = (ROOT / page).read_text().replace("\\\n", " ")
    lines = re.findall(rf"(?:^|\| `)tfkd ((?:{'|'.join(COMMANDS)}) [^`\n]+)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]
