"""What a model will catch, and what known faults can teach it."""
