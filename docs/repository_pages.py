"""Hooks for MkDocs: what the manual links to outside docs/ becomes a page of the site too.

So the same links work in the repository and on the site. One that leads nowhere is left for MkDocs to report.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
README = ROOT / "README.md"
LINK = re.compile(r"(?<=\]\()(?!https:)[\w./-]+(?=[#)])")


def address_of(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    return "index.md" if path == README else f"repository/{path.relative_to(ROOT)}.md"


def markdown_of(path: Path) -> str:
    title = f"# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        names = sorted(each.name for each in path.iterdir() if each.is_file())
        return title + "\n".join(f"- [{name}]({path.name}/{name})" for name in names)
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".md" else f"{title}````\n{text}````"


def linked_from(path: Path) -> Iterator[Path]:
    if path.is_dir() or path.suffix == ".md":
        yield from ((path.parent / link).resolve() for link in LINK.findall(markdown_of(path)))


def relinked(text: str, path: Path) -> str:
    def on_the_site(link: re.Match[str]) -> str:
        target = (path.parent / link[0]).resolve()
        folder = os.path.dirname(address_of(path)) or "."
        return os.path.relpath(address_of(target), folder) if target.exists() else link[0]

    return LINK.sub(on_the_site, text)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    paths = [README, *DOCS.rglob("*.md")]
    for path in paths:  # it grows meanwhile
        paths += [each for each in dict.fromkeys(linked_from(path)) if each.exists() and each not in paths]
        if not path.is_relative_to(DOCS):
            files.append(File.generated(config, address_of(path), content=relinked(markdown_of(path), path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    return markdown if page.file.generated_by else relinked(markdown, DOCS / page.file.src_uri)
