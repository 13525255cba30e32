"""`make site`: the lessons, their slides and the docs, as static pages that need no network."""
