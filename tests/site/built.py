"""What `make site` should have written."""

from pathlib import Path

from maintainers.build import lesson_sources

ROOT = Path(__file__).parents[2]
BUILT = ROOT / "build" / "site"
SOURCES = lesson_sources(ROOT)
LESSONS = [source.stem for source in SOURCES]
PAGES = [
    *(f"{name}.html" for name in ("index", "README", "practice", "samples", "search", *LESSONS)),
    *(f"docs/{path.stem}.html" for path in sorted(ROOT.glob("docs/*.md"))),
    "samples/report.html",
    "samples/quiz-report.html",
    "samples/papers.html",
    "samples/answers.html",
]
