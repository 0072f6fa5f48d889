"""Where records enter Kafka."""
