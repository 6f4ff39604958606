"""The steps of a proof. Each is a word, kind + KINDS · count, and most have more behind them.

They act on a stack of nodes, which starts with the root. docs/certificates.md defines them.
"""

LEAF, DEFER, TAKE, SPLIT, POINT, FIT, MODEL, BOWL = range(8)
KINDS = 8
