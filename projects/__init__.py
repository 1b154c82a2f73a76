"""Methods built on dec's public API. A config's PROJECTS loads them by their entry points."""
