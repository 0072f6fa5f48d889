"""A project that installs the app and the admin, and nothing of the examples."""
