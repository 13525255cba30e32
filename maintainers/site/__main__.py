"""Build the site and the slides in build/site."""

import argparse
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from nbclient.exceptions import CellExecutionError
from sphinx.cmd.build import build_main

from maintainers.build import lesson_sources
from maintainers.site.lesson import PublicLesson, run_lesson
from maintainers.site.markup import picture_script, render
from maintainers.site.pages import index_page, lesson_page, readme_page, relink
from maintainers.site.practice import practice_page
from maintainers.site.samples import write_samples
from maintainers.site.slides import write_decks

ROOT = Path(__file__).parents[2]
SITE = ROOT / "build" / "site"
SPHINX_SETTINGS = Path(__file__).parent
LESSONS_AT_ONCE = 2


def build_site() -> None:
    """Build in a scratch folder, so that a failed build leaves the last site as it was."""
    with TemporaryDirectory() as name:
        source, site = Path(name, "source"), Path(name, "site")
        with ProcessPoolExecutor(LESSONS_AT_ONCE, get_context("spawn")) as pool:
            samples = pool.submit(write_samples, site / "samples")
            lessons = list(pool.map(run_lesson, lesson_sources(ROOT)))
            feedback = samples.result()
        _write_pages(lessons, feedback, source)
        options = ["--quiet", "--fail-on-warning", "--doctree-dir", f"{name}/doctrees"]
        if build_main([*options, "--conf-dir", str(SPHINX_SETTINGS), str(source), str(site)]):
            raise ValueError("Sphinx found the problems above, so the site was not written.")
        (site / "_static" / "pictures.js").write_text(picture_script(), "utf-8")
        write_decks([lesson for lesson in lessons if lesson.has_lecture], site / "slides")
        shutil.rmtree(SITE, ignore_errors=True)
        shutil.copytree(site, SITE)


def _write_pages(lessons: list[PublicLesson], feedback: str, source: Path) -> None:
    shutil.copytree(ROOT / "docs", source / "docs")
    pages = {"README.md": readme_page((ROOT / "README.md").read_text("utf-8"))}
    for path in ROOT.glob("docs/*.md"):
        pages[f"docs/{path.name}"] = relink(path.read_text("utf-8"), "docs")
    for lesson in lessons:
        pages[f"{lesson.name}.md"] = lesson_page(lesson)
    pages["index.md"] = index_page(lessons)
    pages["samples.md"] = render("samples.md", feedback=feedback)
    pages["practice.md"] = practice_page()
    for name, text in pages.items():
        (source / name).write_text(text, "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m maintainers.site", description=__doc__)
    parser.add_argument(
        "--slides", nargs="+", metavar="NN", help="build only the slides of these lessons"
    )
    options = parser.parse_args()
    try:
        if options.slides:
            lessons = [run_lesson(source) for source in lesson_sources(ROOT, options.slides)]
            write_decks(lessons, SITE / "slides")
        else:
            build_site()
    except (ValueError, CellExecutionError) as error:
        print(error, file=sys.stderr)
        return 1
    print(f"Open {SITE / ('slides' if options.slides else 'index.html')}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
