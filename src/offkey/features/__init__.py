"""From samples to spectra and hand-made views."""
