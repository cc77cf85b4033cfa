"""The dashboard, and the JSON API behind it."""
