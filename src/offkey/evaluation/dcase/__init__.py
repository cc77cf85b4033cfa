"""The DCASE challenge's downloads, submissions and ground truth."""
