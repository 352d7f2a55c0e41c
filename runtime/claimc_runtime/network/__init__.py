"""HTTP as models and targets need it: bounded, paced, and retried only when that is safe."""
