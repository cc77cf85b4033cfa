"""What has happened to a machine over time: from rows to episodes, and from episodes to a verdict. No I/O."""
