"""Which records are bad. The load, the receiver, the pipelines and the checker all ask here."""

import hashlib
import os

#: One record in so many: a few of each kind in a minute.
RARITY = {
    "typo": 4000,
    "garbage": 4000,
    "count": 500,
    "append": 500,
    "curable": 250,
    "hopeless": 250,
    "flight": 200,
}


def is_poison(kind, key, number):
    text = f"{os.environ['FAULTS_SEED']} {kind} {key} {number}"
    return int.from_bytes(hashlib.md5(text.encode()).digest()) % RARITY[kind] == 0
