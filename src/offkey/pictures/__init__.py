"""Charts, spectrograms and sound clips, for the report and the dashboard alike."""
