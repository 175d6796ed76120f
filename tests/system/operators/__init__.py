"""A module for each family of operators. The tests find them all, and take from each:

OPERATORS             name: the operator in NumPy and SciPy, in float64, as a function of a Signal and its arguments
CHAINS, ARRAYS        cases that are run on real and complex input, with one or many channels and records
random_clauses(draw)  functions that each give a clause which can follow the signal `draw.s`
"""

import importlib
import pkgutil

FAMILIES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
OPERATORS = {name: function for family in FAMILIES for name, function in family.OPERATORS.items()}
CASES = {chain: getattr(family, "ARRAYS", {}) for family in FAMILIES for chain in family.CHAINS}
