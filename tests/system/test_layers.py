"""The product's folders depend on each other one way only."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest
from processes import ROOT

pytestmark = pytest.mark.host


def test_no_folder_includes_one_that_leads_back_to_it():
    uses = defaultdict(set)
    for top in ("base", "syntax", "client", "kernels", "daemon"):
        for path in (path for path in (ROOT / top).rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh")):
            folder = path.parent.relative_to(ROOT)
            uses[folder] |= {Path(name) for name in re.findall(r'#include "(.*)/', path.read_text())} - {folder}
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index(Path("base")) < order.index(Path("kernels/plan")) < order.index(Path("daemon/supervisor"))
