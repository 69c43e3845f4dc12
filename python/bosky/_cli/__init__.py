"""The `bosky` command: argument parsing, file input and output, and calls to the library."""
