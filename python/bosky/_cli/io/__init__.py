"""Reads data files into typed columns, and writes predictions."""
