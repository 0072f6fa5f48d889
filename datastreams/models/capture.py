"""What capture remembers across restarts."""
