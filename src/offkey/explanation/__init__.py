"""What changed, in numbers, words and pictures, and the HTML report."""
