"""A threat model as its user states it: by column name, in shares of a range, with bounds and one-sided moves."""

import re
from collections.abc import Hashable, Mapping, Sequence
from math import inf, isfinite
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError, model_validator

from robustcli.errors import InputError, describe, unknown_name
from robustcli.model.arrays import Floats
from robustcli.model.threat import Threat
from robustcli.names import Names, find_name
from robustcli.strict_yaml import parse_yaml, read_small_file

_SPEC = re.compile(
    r"(?P<sign>[+-]?)\s*(?:(?P<any>any)|(?P<size>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(?P<share>%?))", re.I
)


class Move(NamedTuple):
    """A radius, in the column's own units or in percent of its range. `sign` keeps it to one direction."""

    size: float
    percent: bool = False
    sign: str = ""

    def over(self, span: float) -> float:
        return self.size * span / 100 if self.percent else self.size  # in this order, 5% of 60 is exactly 3


def read_move(spec: Any) -> Move:
    """Read `0.5`, `5%` or `any`. As text, each may have a sign."""
    if isinstance(spec, Move):
        return spec
    match = _SPEC.fullmatch(str(spec).strip())
    if match and not isinstance(spec, str) and match["sign"]:
        raise InputError(f"A radius cannot be negative. To allow decreases only, write it as text: '{spec}'.")
    if not match or not isfinite(float(match["size"] or 0)):
        raise InputError(f"Cannot read the radius {spec!r:.60}. Write 0.5, 5% or any, with + or - for one direction.")
    return Move(inf if match["any"] else float(match["size"]), bool(match["share"]), match["sign"])


def _unsigned(spec: Any) -> Move:
    if str(spec).lstrip().startswith("-"):
        raise InputError(f"A radius cannot be negative; got {spec}. `down` already means a decrease.")
    return read_move(spec)


class Rule(BaseModel):
    """What the attacker may do to a column. `down` and `up` replace `epsilon` in their direction."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    epsilon: Annotated[Move, PlainValidator(read_move)] | None = None
    down: Annotated[Move, PlainValidator(_unsigned)] | None = None
    up: Annotated[Move, PlainValidator(_unsigned)] | None = None
    min: float | None = None
    max: float | None = None
    whole: bool | None = None
    blank: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown_name("key", str(key), cls.model_fields)
        return given

    @property
    def moves(self) -> tuple[Move, Move] | None:
        """Down and up, or None if the rule names no radius."""
        if not (self.epsilon or self.down or self.up):
            return None
        both, none = self.epsilon or Move(0), Move(0)
        return self.down or (none if both.sign == "+" else both), self.up or (none if both.sign == "-" else both)


def _as_rule(given: Any) -> Any:
    if isinstance(given, list | tuple) and not isinstance(given, Move) and len(given) == 2:
        return {"down": given[0], "up": given[1]}
    return given if isinstance(given, Mapping | Rule) else {"epsilon": given}


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple | set) else [given]


class ThreatModel(Rule):
    """What the attacker may do to a table. Pass it wherever `epsilon` is asked for.

    Parameters
    ----------
    epsilon : number or text
        For every column of numbers: 0.5, "5%" of its training range, or "any". "+0.5" and "-5%" go one way only.
    down, up, min, max, whole, blank
        Also for every column of numbers: a radius for one direction, bounds, whole numbers only, and whether the
        attacker may empty a cell or fill an empty one.
    columns : mapping
        By name, a radius, a (down, up) pair, or a mapping with the keys above. A column of categories takes "any".
    attacker : class, or list of classes
        Only their rows are moved. By default all are.
    """

    columns: dict[Any, Annotated[Rule, BeforeValidator(_as_rule)]] = {}
    attacker: Annotated[tuple[Any, ...], BeforeValidator(_as_list)] = ()
    _merged: Sequence[tuple[str, str]] = ()  # spellings that `combine` took for one column

    def __init__(self, /, epsilon: Any = None, **settings: Any) -> None:
        try:
            super().__init__(epsilon=epsilon, **{key: value for key, value in settings.items() if value is not None})
        except ValidationError as error:
            raise InputError(f"Bad threat model: {describe(error.errors()[0])}") from None
        if not any(rule.moves or rule.blank for rule in (self, *self.columns.values())):
            raise InputError("This threat model names no radius, so every row would count as robust. Give an epsilon.")

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Read a YAML file with the same keys."""
        return cls.combine(Path(path), {}, None)

    @classmethod
    def combine(
        cls, file: Path | None, rules: Mapping[str | None, Mapping[str, Any]], attacker: Sequence[str] | None
    ) -> Self:
        """Lay `rules` over a file's. They go by column, and that of None is for every column."""
        settings = _read_file(file) if file else {}
        columns, merged = settings.get("columns") or {}, []
        unclaimed = [name for name in columns if name not in rules]  # each of the file's rules goes to one option
        for name, rule in rules.items():
            if name is None:
                settings = _overlaid(settings, rule)
            else:
                if name not in columns and Names(unclaimed).meant_by(name):
                    unclaimed.remove(same := find_name("column", name, unclaimed))
                    columns[name] = columns.pop(same)
                    merged.append((same, name))
                columns[name] = _overlaid(_as_rule(columns[name]) if name in columns else {}, rule)
        combined = cls(**settings | {"columns": columns, "attacker": attacker or settings.get("attacker")})
        combined._merged = merged
        return combined

    def __repr__(self) -> str:
        return f"ThreatModel({', '.join(f'{key}={value!r}' for key, value in self if value)})"

    def resolve(
        self,
        names: Sequence[Hashable],
        categories: Mapping[int, Sequence[Any]],
        classes: Sequence[Any],
        ranges: Floats | None,
    ) -> Threat:
        """Lay it over a table's columns. `ranges` is (n_features, 2)."""
        for listed, typed in self._merged:
            if find_name("column", listed, names) != find_name("column", typed, names):
                raise InputError(
                    f"The threat file names {listed!r} and an option {typed!r}, and the table has both. "
                    "List both in the file."
                )
        position, own = {name: feature for feature, name in enumerate(names)}, {}
        for name, rule in self.columns.items():
            if (feature := position[find_name("column", name, names)]) in own:
                raise InputError(f"The threat model names the column {names[feature]!r} twice. Keep one.")
            own[feature] = rule
        entries = [
            _of_categories(name, own.get(feature, _SILENT), len(categories[feature]))
            if feature in categories
            else self._of_numbers(name, own.get(feature, _SILENT), None if ranges is None else ranges[feature])
            for feature, name in enumerate(names)
        ]
        down, up, floor, ceiling, whole, blank = np.array(entries, float).T.copy()
        attackers = [find_name("class", label, classes) for label in self.attacker] or classes
        return Threat(down, up, floor, ceiling, whole > 0, blank > 0, np.array([c in attackers for c in classes]))

    def _of_numbers(self, name: Hashable, rule: Rule, extremes: Floats | None) -> tuple[float, ...]:
        def setting(key: str, usual: float) -> float:
            return next(value for value in (getattr(rule, key), getattr(self, key), usual) if value is not None)

        down, up = rule.moves or self.moves or (Move(0), Move(0))
        span = np.nan if extremes is None else extremes[1] - extremes[0]
        if (down.percent or up.percent) and np.isnan(span):
            raise InputError(
                f"A radius in percent needs the training range of {name!r}, which this model does not hold. "
                "Name its training data with --ranges-from (in Python, ranges_from=), or use the column's own units."
            )
        floor, ceiling, whole = setting("min", -inf), setting("max", inf), setting("whole", False)
        if floor > ceiling:
            raise InputError(f"The bounds of {name!r} are {floor:g} and {ceiling:g}. Give the lower one first.")
        return down.over(span), up.over(span), floor, ceiling, whole, setting("blank", False)


_SILENT = Rule()


def _of_categories(name: Hashable, rule: Rule, n_categories: int) -> tuple[float, ...]:
    down, up = rule.moves or (Move(0), Move(0))
    if down != up or down.size not in (0, inf) or (rule.min, rule.max, rule.whole) != (None, None, None):
        raise InputError(f"{name!r} is a column of categories, which have no distance or bounds. Give it 0 or any.")
    return down.size, up.size, -1, n_categories - 1 if n_categories else inf, True, bool(rule.blank)


def _overlaid(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    replaced = ("epsilon", "down", "up") if new.keys() & {"down", "up"} else ()
    return {key: value for key, value in old.items() if key not in replaced} | dict(new)


def _read_file(path: Path) -> dict[str, Any]:
    """Every value stays text: YAML would read `+0.5` as a number, and lose its direction."""
    settings = parse_yaml(read_small_file(path), str(path), as_text=True)
    if not isinstance(settings, dict) or not isinstance(settings.get("columns") or {}, dict):
        raise InputError(f"{path} is no threat model. It needs `epsilon: 5%`, or under `columns:` lines like `age: 2`.")
    return {str(key): value for key, value in settings.items()}
