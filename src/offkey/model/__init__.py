"""The model: how it is trained, how it scores, and its file."""
