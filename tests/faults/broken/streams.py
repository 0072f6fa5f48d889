"""Django finds this file in each replica, and it patches the classes there."""

import os
import threading
import time

from datastreams.kafka import clients
from datastreams.runtime.ledger import Ledger
from datastreams.runtime.pool import Pool
from datastreams.runtime.transactions import Transactions


def _within(pipeline):
    return threading.current_thread().name.startswith(pipeline)


def offsets():
    """Commit the offsets of records that have been read, but not yet delivered."""
    save = Ledger.save

    def save_too_much(self, progress, changes, now):
        if _within("database-to-rest"):
            progress = [each._replace(unfinished=[]) for each in progress]
        save(self, progress, changes, now)

    Ledger.save = save_too_much


def order():
    """Of the records that wait behind one of their key, take the newest."""
    succeed = Pool._succeed

    def turn_the_lane(self, lane, *rest):
        if lane.rest and _within("database-to-soap"):
            lane.rest.reverse()
        succeed(self, lane, *rest)

    Pool._succeed = turn_the_lane


def transaction():
    """Send the outputs outside the transaction, and long enough before it for a kill to fit."""
    commit = Transactions.commit

    def commit_apart(self, outputs, *rest):
        if outputs and _within("payments"):
            producer = clients.producer()
            for topic, value, key, partition, headers in outputs:
                producer.produce(topic, value, key, partition, headers=headers)
            producer.flush()
            time.sleep(3)
            outputs = []
        commit(self, outputs, *rest)

    Transactions.commit = commit_apart


for way in os.environ["FAULTS_BROKEN"].split():
    {"offsets": offsets, "order": order, "transaction": transaction}[way]()
