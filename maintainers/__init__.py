"""Tools for whoever maintains the course. They are not installed."""
