"""The networks and their training. This folder alone imports PyTorch."""
