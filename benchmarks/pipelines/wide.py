from datastreams import pipeline
from sourcesink.orders.streams import database_to_rest

wide = pipeline("wide", threads=256)(database_to_rest.build)
