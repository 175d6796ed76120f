"""The examples in the manual, for tests to run."""

import re

from processes import ROOT


def code_blocks(page, language, heading=None):
    text = (ROOT / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert blocks, f"{page} has no such example"
    return blocks
