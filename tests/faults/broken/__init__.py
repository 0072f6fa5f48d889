"""Breaks the runtime on purpose, each way in another pipeline, to show that the checker notices."""

#: For each way, the violation that it must lead to.
CAUGHT_AS = {
    "offsets": r"P1: \d+ was lost.*\(database-to-rest,",
    "order": r"P2: \d+ overtook.*\(database-to-soap,",
    "transaction": r"P3: \d+ came twice.*\(transactions,",
}
