"""From files and streams to stretches of samples."""
