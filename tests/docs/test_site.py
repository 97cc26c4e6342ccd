"""The site builds, has every page in its navigation, and loads nothing from another host."""

import re
import shutil
import subprocess
import sys

from tests.docs.blocks import DOCS

CONFIG = DOCS.parent / "mkdocs.yml"
FOREIGN = re.compile(r'\bsrc="(?:https?:)?//[^"]*|<link[^>]* href="(?:https?:)?//[^"]*')
# For an element of one of these kinds, the theme fetches a script from a CDN.
FETCHED_LATER = re.compile(r'class="[^"]*\b(?:mermaid|glightbox|pyodide)\b')


def build(folder):
    shutil.copy(CONFIG, folder)
    command = [sys.executable, "-m", "zensical", "build", "--strict"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_every_page_is_in_the_navigation():
    listed = re.findall(r"\S+\.md$", CONFIG.read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(path.relative_to(DOCS).as_posix() for path in DOCS.rglob("*.md"))


def test_the_site_has_no_broken_link_and_loads_nothing_from_another_host(tmp_path):
    shutil.copytree(DOCS, tmp_path / "docs")
    built = build(tmp_path)
    assert built.returncode == 0, built.stdout + built.stderr
    pages = [path.read_text(encoding="utf-8") for path in (tmp_path / "site").rglob("*.html")]
    assert len(pages) >= len(list(DOCS.rglob("*.md")))
    assert [found for page in pages for found in FOREIGN.findall(page) + FETCHED_LATER.findall(page)] == []


def test_a_broken_anchor_fails_the_build(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text("# Start\n\n[Elsewhere](#nowhere)\n")
    built = build(tmp_path)
    assert built.returncode != 0
    assert "anchor does not exist" in built.stdout + built.stderr
