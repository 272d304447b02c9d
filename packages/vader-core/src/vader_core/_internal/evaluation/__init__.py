"""How well predictions do, how sure that is, and which of them does better."""
