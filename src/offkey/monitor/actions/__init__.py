"""What people do about events and models."""
