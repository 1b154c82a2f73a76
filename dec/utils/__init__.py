"""Plumbing: files, the console, threads and randomness."""
