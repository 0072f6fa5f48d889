"""For the soak: what a leak would make grow."""

from collections import defaultdict
from pathlib import Path
from statistics import median

SECONDS = 5
QUERIES = {
    "database connections": "SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL",
    "size of the runtime's tables, MB": "SELECT sum(pg_total_relation_size(oid)) / 1e6 "
    "FROM pg_class WHERE relkind = 'r' AND relname LIKE 'datastreams%'",
    "retained WAL, MB": "SELECT max(pg_current_wal_lsn() - restart_lsn) / 1e6 "
    "FROM pg_replication_slots",
}
#: A gauge is flat if it ends within a fifth of where it stood, plus this much.
SLACK = 10


def growth(samples):
    """Return the medians of the second and the last quarter. The first is the warm-up."""
    quarter = len(samples) // 4
    return median(samples[quarter : 2 * quarter]), median(samples[-quarter:])


def is_flat(samples):
    early, late = growth(samples)
    return late <= 1.2 * early + SLACK


def _family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path(f"/proc/{each}") for each in (pid, *children)]


def _status(process, field):
    return int((process / "status").read_text().partition(f"\n{field}:")[2].split()[0])


def watch(world, stop):
    """Return each gauge's samples, once `stop` is set. Those of the replicas are summed."""
    samples = defaultdict(list)
    while not stop.wait(SECONDS):
        processes = [each for replica in world.replicas for each in _family(replica.pid)]
        samples["memory, MB"].append(sum(_status(each, "VmRSS") for each in processes) / 1000)
        samples["threads"].append(sum(_status(each, "Threads") for each in processes))
        samples["file handles"].append(sum(len(list(each.glob("fd/*"))) for each in processes))
        for name, query in QUERIES.items():
            samples[name].append(float(world.app.sql(query)[0][0]))
    return samples
