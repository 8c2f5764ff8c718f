"""The item lab's work as tasks for the engine."""
