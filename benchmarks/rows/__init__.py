"""Each module here declares rows of the table with `benchmark()`, and is found by itself."""
