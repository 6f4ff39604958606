"""The state of a search between slices, as a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from certglm import checks
from certglm.formats.archive import BadFile, open_archive, write_archive
from certglm.subset.methods import METHODS
from certglm.subset.search import Search
from certglm.subset.task import Node
from certglm.subset.transfer.plan import Transfer
from certglm.subset.tree import Open, Tree

_POOL_FIELDS = ("objective", "support", "key", "coef", "cutoff")
_TREE_COUNTS = ("doubts", "nodes", "iterations", "work", "next_ticket")


class _Writer:
    """Arrays in order, as one member of integers and one of floats."""

    def __init__(self) -> None:
        self._parts: dict[str, list[np.ndarray]] = {"<i8": [], "<f8": []}

    def put(self, *arrays: Any) -> None:
        for array in map(np.asarray, arrays):
            self._parts["<f8" if array.dtype.kind == "f" else "<i8"].append(array)

    def members(self) -> dict[str, Iterable[bytes]]:
        return {
            "integers": (part.astype("<i8").tobytes() for part in self._parts["<i8"]),
            "floats": (part.astype("<f8").tobytes() for part in self._parts["<f8"]),
        }


class _Reader:
    def __init__(self, archive: ZipFile) -> None:
        self._files = {"i": archive.open("integers"), "f": archive.open("floats")}

    def take(self, kind: str, count: int) -> np.ndarray:
        data = self._files[kind].read(8 * max(int(count), 0))
        return np.frombuffer(data, f"<{kind}8").astype(f"{kind}8").reshape(count)


def _put_node(out: _Writer, entry: Open) -> None:
    node = entry.node
    arrays = node.features, node.set_ends, node.warm_features, node.warm_coef
    scalars = node.bound, node.step, node.price, node.reserve
    out.put([entry.ticket, *map(len, arrays)], np.array(scalars, float), *arrays)


def _take_node(source: _Reader, search: Search, k: int) -> Open:
    ticket, *lengths = source.take("i", 5).tolist()
    bound, *hints = source.take("f", 4).tolist()
    features, ends, warm, coef = map(source.take, "iiif", lengths)
    model, widths = search.model, np.diff(search.features.first)
    # Compiled code checks no index.
    if (
        min(features.min(initial=0), warm.min(initial=0)) < 0
        or features.max(initial=-1) >= widths.size
        or np.unique(features).size < features.size
        or ends.size > k
        or (np.diff(ends, prepend=0, append=features.size) < 0).any()
        or 0 < coef.size < (widths[warm].sum() + model.has_intercept) * model.n_outputs
    ):
        raise BadFile("the file is damaged: a node does not fit the problem")
    return Open(bound, ticket, Node(features, ends, bound, warm, coef, *hints))


def save(path: Path, settings: dict[str, Any], search: Search) -> None:
    """Nodes whose slices are running are saved as open, so this may come at any moment."""
    out, trees = _Writer(), []
    with search.changed:
        journal = search.journal and {
            "token": search.journal.token,
            "length": search.journal.length,
        }
        for size in search.sizes:
            out.put(*(getattr(size.pool, name).copy() for name in _POOL_FIELDS))
            out.put(float(size.drop_joins_at))
        for size in search.sizes:
            for tree in size.trees:
                counts = {name: getattr(tree, name) for name in _TREE_COUNTS}
                fields = {"k": size.k, "method": tree.method.name, **counts}
                trees.append((fields, float(tree.closed), tree.unfinished()))
        transfers = {size.k: size.transfer.flat() for size in search.sizes if size.transfer}
    for fields, closed, entries in trees:
        fields["n_open"] = len(entries)
        out.put(closed)
        for entry in entries:
            _put_node(out, entry)
    out.put(*transfers.values())
    if search.journal:
        search.journal.sync()
    header = {"settings": settings, "error": search.error, "journal": journal}
    header |= {"trees": [fields for fields, *_ in trees], "transfers": list(transfers)}
    write_archive(path, "checkpoint", header, out.members())


def _differences(saved: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    saved, wanted = (settings | settings["data"] | {"data": None} for settings in (saved, wanted))
    return [name for name, value in wanted.items() if saved[name] != value]


def restore(path: Path, settings: dict[str, Any], search: Search) -> dict[str, Any] | None:
    """Put the saved models and trees into a new search. Returns what was saved of the journal."""
    with open_archive(path, "checkpoint") as (header, archive):
        if differences := _differences(header["settings"], settings):
            raise BadFile(f"it is from a call with another {', '.join(differences)}")
        source, sizes = _Reader(archive), {size.k: size for size in search.sizes}
        search.error = checks.number("error", header["error"], 0, 1)
        for size in search.sizes:
            for array in (getattr(size.pool, name) for name in _POOL_FIELDS):
                array[:] = source.take(array.dtype.kind, array.size).reshape(array.shape)
            size.drop_joins_at = float(source.take("f", 1)[0])
            if not np.isin(size.pool.support, range(search.features.first.size - 1)).all():
                raise BadFile("the file is damaged: a model does not fit the problem")
        for fields in header["trees"]:
            closed, k = float(source.take("f", 1)[0]), fields["k"]
            entries = [_take_node(source, search, k) for _ in range(fields["n_open"])]
            tickets = {entry.ticket for entry in entries if entry.ticket > fields["next_ticket"]}
            if len(tickets) < len(entries):
                raise BadFile("the file is damaged: two nodes would share a ticket")
            tree = Tree(METHODS[fields["method"]], entries)
            vars(tree).update(
                {name: int(np.int64(fields[name])) for name in _TREE_COUNTS}, closed=closed
            )
            sizes[k].trees.append(tree)
        for k in header.get("transfers", ()):
            sizes[k].transfer = Transfer.of(source.take("f", 2 * search.model.norm.size + 3))
        return header["journal"] and dict(header["journal"])
