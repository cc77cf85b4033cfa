"""How well a model tells faulty from normal sound: metrics, benchmarks and the DCASE challenge."""
