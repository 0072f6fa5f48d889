"""What each step does. A function here takes the step's settings and returns its `Bind`."""
