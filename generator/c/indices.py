"""Polynomials as C expressions of a signed index type."""

from __future__ import annotations

import re
from collections.abc import Callable

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.poly import Apply, Poly

from .render import render

_HELPERS = {
    "min": "index_min",
    "max": "index_max",
    "div": "floor_div",
    "mod": "floor_mod",
    "wrap": "floor_mod",
    "edge": "edge_index",
    "reflect": "reflect_index",
    "symmetric": "symmetric_index",
}


class IndexText:
    """`spell` names a symbol. The inline functions that the text calls are added to `helpers`."""

    def __init__(
        self, spell: Callable[[str], str], helpers: dict[str, str], ctype: str = "ptrdiff_t", suffix: str = ""
    ) -> None:
        self._spell, self._helpers, self._ctype = spell, helpers, ctype
        self._suffix = suffix  # of those functions' names, where one program may have two index types

    def value(self, value: Poly, facts: Facts | None = None) -> str:
        facts = facts or Facts()
        value = facts.simplify(value)

        def spell(atom: str) -> str:
            if not isinstance(atom, Apply):
                return self._spell(atom)
            left, right = (self.value(arg, facts) for arg in atom.args)
            if atom.op in ("div", "mod") and facts.holds(atom.args[0]):
                text = f"{bracketed(left)} {'/' if atom.op == 'div' else '%'} {bracketed(right)}"
                bare = all(
                    atoms == (atom,) and abs(n) == 1 for atoms, n in value.terms.items() if atom in atoms
                )
                return text if bare else f"({text})"
            return f"{self._helper(_HELPERS[atom.op])}({left}, {right})"

        return value.format(spell, facts.rank)

    def condition(self, condition: Poly, facts: Facts | None = None) -> str:
        """condition >= 0, as a comparison without negative terms."""
        higher = Poly({atoms: n for atoms, n in condition.terms.items() if n > 0})
        lower, strict = higher - condition, condition.offset == -1
        if not higher.symbols and lower.symbols and not lower.offset:
            higher, lower, strict = higher + 1, lower + 1, True
        low, high = self.value(lower - strict, facts), self.value(higher, facts)
        if not lower.symbols:
            return f"{high} {'>' if strict else '>='} {low}"
        return f"{low} {'<' if strict else '<='} {high}"

    def _helper(self, name: str) -> str:
        if name in ("reflect_index", "symmetric_index"):
            self._helper("floor_mod")
        if name + self._suffix not in self._helpers:
            text = render("project/index_helper.c.j2", name=name, index=self._ctype).strip()
            names = "|".join(_HELPERS.values())
            self._helpers[name + self._suffix] = re.sub(rf"\b({names})\b", rf"\1{self._suffix}", text)
        return name + self._suffix


def bracketed(text: str) -> str:
    """`text` as an operand: in brackets if it has an operator outside any."""
    depth = 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if letter == " " and not depth:
            return f"({text})"
    return f"({text})" if text.startswith("-") else text
