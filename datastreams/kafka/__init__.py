"""The Kafka clients, configured from settings."""
