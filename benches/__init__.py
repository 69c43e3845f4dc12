"""Benchmarks of bosky against its peers; run `python -m benches --help`."""
