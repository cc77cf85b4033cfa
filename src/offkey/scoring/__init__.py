"""From views to scores and states: the one back end that every method shares."""
