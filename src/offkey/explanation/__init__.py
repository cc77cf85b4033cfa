"""What changed in one segment, in words and numbers."""
