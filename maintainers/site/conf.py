"""Sphinx's settings."""

project = "PyTorch tensor indexing"
extensions = ["myst_parser", "sphinx.ext.githubpages"]
myst_enable_extensions = ["attrs_block"]
myst_heading_anchors = 4
smartquotes = False

html_theme = "furo"
html_title = project
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = ["pictures.js", "site.js"]
html_show_copyright = False
html_show_sphinx = False
html_copy_source = False
html_use_index = False
# A summary is fetched from its page, and a browser does not allow that for a page in a folder.
html_show_search_summary = False

pygments_style = "a11y-high-contrast-light"
pygments_dark_style = "a11y-high-contrast-dark"
html_theme_options = {
    "light_css_variables": {"color-foreground-muted": "#565a61"},
    "dark_css_variables": {"color-foreground-muted": "#9ca0a5"},
}
