"""The features. Each function sets one operation up, untimed, and spells it for each interface that has it.

They share a store for each size, so it holds at least what a size says, and more for the later ones.
A listing gives its first page unless its name says "all".
"""

# Importing a module declares its features, and they run in this order.
# ruff: noqa: F401, I001

from . import baselines, entities, wakes, packages, ledger, goals, decisions
from . import memories, runs, server, files, identity, skills
