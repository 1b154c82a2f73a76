# The paper's recipes on a 12 GB card. Results are unchanged; see docs/gpus.md.
SOLVER: {CHECKPOINT_ACTIVATIONS: true}
