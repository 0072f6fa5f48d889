"""Any bytes give a value, a dead letter or a client error."""
