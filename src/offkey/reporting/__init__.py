"""What a set of recordings says as a whole: `offkey report` and `offkey explain`."""
