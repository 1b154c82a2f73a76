"""The kinds of file that predictions are written to."""
