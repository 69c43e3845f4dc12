"""Converts core models to and from other libraries. Each submodule is imported on first use."""
