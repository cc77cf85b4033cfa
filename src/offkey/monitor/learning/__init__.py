"""How a machine without a model gets one from its own sound."""
