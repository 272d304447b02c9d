"""Whether held-out people had a hand in the model after all."""
