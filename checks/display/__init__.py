"""The shared look: cards, grids, widgets and charts."""
