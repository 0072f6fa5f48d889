"""Where records enter Kafka."""

from datastreams.sources import spyne_compat

# Here, so that a project can import spyne from any module and in any order.
spyne_compat.install()
