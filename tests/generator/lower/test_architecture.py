"""The listings of docs/architecture.md are the generator's own, and its examples work as the page says."""

import re
from pathlib import Path

from acl_gen import dsl
from acl_gen.generator.lower import canonical
from acl_gen.generator.lower.watching import watching
from acl_gen.generator.neon import routines

from ..texts import bound_routine
from .golden_cases import GoldenCase
from .texts_of_steps import assert_fresh, texts_of

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs/architecture.md"
LISTING = re.compile(r"(<!-- (after|golden) (\w+) -->\n```text\n)(.*?)^```$", re.M | re.S)
SHOWN_CHOICES = ("vector", "lanes", "unroll", "tile", "leftover")
FLOOR = """
@case(a="u8[w=4]", b="u8[w=4]", dst="u8[w=4]")
def kernel(a, b, dst):
    dst[...] = dsl.maximum(a[...], b[...]) - b[...]
"""


def defined_in_page(name):
    names = {}
    for snippet in re.findall(r"^```python\n(.*?)^```$", PAGE.read_text(), re.M | re.S):
        exec(compile(snippet, PAGE.name, "exec"), names)
    return names[name]


def listings_of_blend():
    steps, infos = [], (dsl.TensorInfo((200, 40), dsl.f32), dsl.TensorInfo((200,), dsl.f32))
    with watching(lambda _, step, value: steps.append((step, value))):
        routine = bound_routine(defined_in_page("blend"), *infos)
    schedule = dict(steps)["schedule"].main.schedule
    choices = ", ".join(f"{name}={getattr(schedule, name)!r}" for name in SHOWN_CHOICES)
    changed = {name: after for name, (before, after) in texts_of(steps).items() if after != before}
    return changed | {"schedule": f"Schedule({choices}, ...)\n", "render": routine.text.rstrip() + "\n"}


def test_the_listings_are_fresh(request, monkeypatch):
    listings = listings_of_blend()

    def refreshed(match):
        opening, kind, step, text = match.groups()
        if kind == "golden":
            monkeypatch.setattr(routines, "STEP_PASSES", (defined_in_page(step), *routines.STEP_PASSES))
            return f"{opening}{GoldenCase(step, text).text()}```"
        assert step in listings, f"{step} no longer changes the page's kernel"
        return f"{opening}{listings[step]}```"

    assert_fresh(PAGE, LISTING.sub(refreshed, PAGE.read_text()), request)


def test_the_rewrite_of_the_page_works(monkeypatch):
    monkeypatch.setattr(canonical, "REWRITES", (*canonical.REWRITES, defined_in_page("name_floors")))
    assert GoldenCase("name_floors", FLOOR).text().endswith("dst[w] = sub_sat(a[w], b[w])\n")


def test_the_files_that_the_page_names_exist():
    prose = re.sub(r"would be `.*?`", "", PAGE.read_text())
    paths = re.findall(r"`((?:\w+/)+[\w.]*|\w+\.py)`", prose)
    folders = [ROOT, *(ROOT / name for name in ("generator/lower", "generator/models", "dsl/ops"))]
    assert paths
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
