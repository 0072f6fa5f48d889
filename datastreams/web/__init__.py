"""The HTTP face: credentials, probes and the server."""
