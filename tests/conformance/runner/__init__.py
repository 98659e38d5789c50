"""Plays the conformance cases. A case is run in a sandbox, and what it shows is reduced to lines that can be compared."""
