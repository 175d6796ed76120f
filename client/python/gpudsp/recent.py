"""The plans that `run` made last. Making one again would take longer than a small job does."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from numpy.typing import NDArray

from .plans import Plan

MOST_KEYS = 16  # a plan has one for what it was made from, and one for each call that it can repeat
MOST_BYTES = 1 << 20  # of one plan's arrays, and of its coordinates
MOST_DAEMON_BYTES = 2 << 20  # of one plan. They count against a limit that all of a user's programs share
CONFIGURED_NAME = re.compile(r"[\w.-]+")


def plan_key(chain: str, arrays: Mapping[str, NDArray[Any]], *options: object) -> Hashable | None:
    """All that the plan depends on, with the arrays' values. None if it should not be kept.

    A single word may name a chain in the daemon's configuration, which can change at any time.
    """
    if CONFIGURED_NAME.fullmatch(chain):
        return None
    key = (chain, *options)
    if arrays:
        if sum(values.nbytes for values in arrays.values()) > MOST_BYTES:
            return None
        key += tuple((name, v.dtype.kind, v.shape, v.tobytes()) for name, v in arrays.items())
    try:
        hash(key)
    except TypeError:  # an option is a dict, a list or an array
        return None
    return key


class RecentPlans:
    """Threads share it with no lock: at worst, a plan is made twice."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, Plan[Any]] = {}  # the most recent last

    def find(self, key: Hashable | None) -> Plan[Any] | None:
        plan = self._plans.pop(key, None)
        if plan:
            self._plans[key] = plan
        return plan

    def keep(self, key: Hashable | None, plan: Plan[Any]) -> None:
        axes = [axis for output in plan.outputs for axis in output.axes + output.searched]
        is_large = sum(axis.coordinates.nbytes for axis in axes) > MOST_BYTES
        if key is None or is_large or not 0 < plan._memory_bytes <= MOST_DAEMON_BYTES:
            return
        self._plans[key] = plan
        for old in list(self._plans)[:-MOST_KEYS]:
            self._plans.pop(old, None)

    def clear(self) -> None:
        self._plans.clear()
