"""Recordings that are columns of numbers, as loggers write them: CSV and `.npy`."""
