"""Columns that are one thing, and edits that keep every row possible."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.cmic.beyond import links
from cpm_core.cmic.columns import Table, column_kinds, group_rows, read_table
from cpm_core.errors import InputError
from cpm_core.names import first_few, require_names

Donors = Mapping[Hashable, np.ndarray]  # For some columns, the row that lends each new cell.
_ROWS_EXAMINED = 5000
_NAMES_SHOWN = 3


def with_donated(frame: pd.DataFrame, rows: np.ndarray, donors: Donors) -> pd.DataFrame:
    """`rows` of `frame`, with some columns copied from other rows. Every dtype is kept."""
    edited = frame.iloc[rows].reset_index(drop=True)
    for column, donor in donors.items():
        edited[column] = frame[column].iloc[donor].reset_index(drop=True)
    return edited


def originals(table: Table) -> np.ndarray:
    """For each row, the first that it is a copy of. Rows of few values are equal by chance."""
    codes = [pd.factorize(column.values, use_na_sentinel=False)[0] for column in table.values()]
    rows = len(codes[0])
    expected = rows * np.exp(sum(np.log(np.bincount(one)[one] / rows) for one in codes))
    _, first, which = np.unique(group_rows(codes, rows), return_index=True, return_inverse=True)
    return np.where(expected > 0.05, np.arange(rows), first[which])


def without_copies(table: Table) -> np.ndarray:
    return np.unique(originals(table))


@dataclass(frozen=True)
class Group:
    """Columns that move as one. `lead` describes them best: one column, or a set of dummies."""

    name: str
    columns: tuple[Hashable, ...]
    lead: tuple[Hashable, ...]


@dataclass(frozen=True)
class Nest:
    """Columns that apply only to some rows, with the columns that say to which.

    Each of `gates` is the cells of a row to which some do not apply: {"internet": "No"}.
    """

    columns: tuple[Hashable, ...]
    gates: tuple[dict[Hashable, Any], ...]

    def kinds(self, frame: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """A number for each of `rows`. Rows with the same one can swap any of these cells."""
        kinds = np.zeros(len(rows), np.int64)
        for gate in self.gates:
            is_shut = [_equals(frame[name].iloc[rows], cell) for name, cell in gate.items()]
            kinds = 2 * kinds + np.all(is_shut, axis=0)
        return kinds


def _equals(cells: pd.Series, value: Any) -> np.ndarray:
    return (cells.isna() if pd.isna(value) else cells == value).to_numpy(bool, na_value=False)


@dataclass(frozen=True)
class Together:
    """`groups` has the group of each column. `restated` columns add nothing to their group."""

    groups: dict[Hashable, Group]
    nests: tuple[Nest, ...] = ()
    restated: frozenset[Hashable] = frozenset()

    @classmethod
    def apart(cls, columns: Iterable[Hashable]) -> Self:
        """Each column moves alone, as in the paper."""
        return cls({name: Group(str(name), (name,), (name,)) for name in columns})

    @classmethod
    def of(cls, frame: pd.DataFrame, declared: Any = ()) -> Self:
        """What the rows of `frame` show, and the `declared` lists of columns."""
        _check(declared, frame)
        sample = frame.iloc[_examined(frame)]
        table = read_table(sample, column_kinds(sample))
        kept = without_copies(table)
        table = {name: column.take(kept) for name, column in table.items()}
        variables = links.variables_of(table)
        if not variables:
            return cls.apart(frame.columns.tolist())
        nested = list(links.shared_levels(variables, table))
        # One yes/no column follows from each of its dependants, which are not one thing for that.
        switches = {some[0]: some for some, _ in nested if len(some[0].counts) == 2 and some[2:]}
        graph = nx.empty_graph(frame.columns.tolist())
        restated: set[links.Variable] = set()
        for source, one in links.functions([*variables, *links.date_parts(table)]):
            if len(source.counts) == 2 or source not in switches.get(one, ()):
                nx.add_path(graph, [*source.columns, *one.columns])
            are_amounts = one.is_amount and source.is_amount and len(one.counts) > 2
            if are_amounts and source not in restated:
                restated |= (
                    {one} if abs(np.corrcoef(source.codes, one.codes)[0, 1]) > 0.99 else set()
                )
        for some in links.formulas([one for one in variables if one not in restated]):
            nx.add_path(graph, [one.columns[0] for one in some])
        for columns in [*(one.columns for one in variables), *declared]:
            nx.add_path(graph, columns)

        groups = dict(cls.apart(frame.columns.tolist()).groups)
        for linked in (some for some in nx.connected_components(graph) if len(some) > 1):
            if inside := [one for one in variables if one.columns[0] in linked]:
                columns = tuple(name for name in groups if name in linked)
                lead = max(inside, key=lambda one: (one not in restated, len(one.counts) > 20))
                groups |= dict.fromkeys(columns, Group(_name(inside), columns, lead.columns))
        nests: list[Nest] = []
        for some, row in nested:
            members = dict.fromkeys(groups[one.columns[0]] for one in some)
            if len(members) > 1:
                gate = {name: sample[name].iloc[kept[row]] for name in some[0].columns}
                columns = tuple(name for group in members for name in group.columns)
                nests = _with_nest(nests, Nest(columns, (gate,)))
        return cls(groups, tuple(nests), frozenset(one.columns[0] for one in restated))

    @property
    def things(self) -> list[Group]:
        """Each group once, in the table's order. Most are a single column."""
        return list(dict.fromkeys(self.groups.values()))

    def donated(self, frame: pd.DataFrame, rows: np.ndarray, donors: Donors) -> pd.DataFrame:
        """As `with_donated`, but the donor also lends whatever must change with its cell.

        Where two donors disagree, the one that is named first lends both cells.
        """
        sources: dict[Hashable, np.ndarray] = {}
        for name, donor in donors.items():
            earlier = sources.get(name, rows)
            source = np.where(earlier == rows, donor, earlier)
            sources |= dict.fromkeys(self.groups[name].columns, source)
        for nest in self.nests:
            if named := [source for name, source in sources.items() if name in nest.columns]:
                leader = np.select([source != rows for source in named], named, rows)
                wanted = nest.kinds(frame, leader)
                for name in nest.columns:
                    source = sources.get(name, rows)
                    sources[name] = np.where(nest.kinds(frame, source) == wanted, source, leader)
        return with_donated(frame, rows, sources)

    def is_free(self, column: Hashable) -> bool:
        """Whether it can take any value while the rest of its row stays."""
        is_nested = any(column in nest.columns for nest in self.nests)
        return not (is_nested or self.groups[column].columns[1:])

    def strata(self, frame: pd.DataFrame, columns: Iterable[Hashable]) -> np.ndarray:
        """A number for each row. Among rows with the same one, `columns` drag no parent along."""
        moved = {name for column in columns for name in self.groups[column].columns}
        kinds = []
        for nest in (nest for nest in self.nests if moved.intersection(nest.columns)):
            gates = tuple(gate for gate in nest.gates if moved.isdisjoint(gate))
            kinds.append(Nest(nest.columns, gates).kinds(frame, np.arange(len(frame))))
        return group_rows(kinds, len(frame)) if kinds else np.zeros(len(frame), int)

    def notes(self) -> list[str]:
        notes = [
            f"These columns are one thing, and are edited together: {first_few(group.columns)}."
            for group in self.things
            if group.columns[1:]
        ]
        for nest in self.nests:
            parents = {self.groups[name].name: None for gate in nest.gates for name in gate}
            others = {self.groups[name].name: None for name in nest.columns}
            notes.append(
                f"Whether {first_few([name for name in others if name not in parents])} can vary "
                f"depends on {first_few(list(parents))}, and every edit keeps to that."
            )
        return notes


def _examined(frame: pd.DataFrame) -> np.ndarray:
    """Random rows, and one for each dummy that is too rare to be among them."""
    rows = np.random.default_rng(0).permutation(len(frame))[:_ROWS_EXAMINED]
    flags = (cells for _, cells in frame.items() if cells.dtype.kind in "biuf")
    alike = (_equals(cells, cells.iloc[rows[0]]) for cells in flags)
    others = [same.argmin() for same in alike if same[rows].all()]
    return pd.unique(np.r_[rows, others].astype(int))


def _check(declared: Any, frame: pd.DataFrame) -> None:
    def is_list(given: Any) -> bool:
        return isinstance(given, Collection) and not isinstance(given, str)

    if not (is_list(declared) and all(is_list(some) and len(some) > 1 for some in declared)):
        raise InputError(
            "`together` must be lists of two or more columns, such as [['amount', 'log_amount']], "
            f"and not {declared!r}."
        )
    require_names([name for some in declared for name in some], frame.columns.tolist(), "column")


def _with_nest(nests: list[Nest], new: Nest) -> list[Nest]:
    """Nests that share a column become one, so that mending one cannot break another."""
    joined = [nest for nest in nests if set(nest.columns) & set(new.columns)] + [new]
    columns = tuple(dict.fromkeys(name for nest in joined for name in nest.columns))
    gates = tuple(gate for nest in joined for gate in nest.gates)
    return [*(nest for nest in nests if nest.columns[0] not in columns), Nest(columns, gates)]


def _name(variables: list[links.Variable]) -> str:
    names: list[Hashable] = []
    for one in variables:
        stem = links.stem(list(one.columns)) if one.columns[1:] else ""
        names += [stem] if stem else one.columns
    return first_few(list(dict.fromkeys(names)), _NAMES_SHOWN)
