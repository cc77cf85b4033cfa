"""Where sound comes from: each source runs in threads of its own, so that none holds up another."""
