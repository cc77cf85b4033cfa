"""Which recordings there are, whose they are, and what is known about them."""
