"""One short file for each method: its settings, recipes and views."""
