"""Users' text in CSV files."""


def as_cell(text: str) -> str:
    """Text for a CSV file, which a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
