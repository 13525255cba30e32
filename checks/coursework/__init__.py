"""Make the notebooks from their source."""
