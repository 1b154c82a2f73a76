# The paper's recipes on a 24 GB card, even one without bfloat16. Results are unchanged.
DEC:
  ENSEMBLE:
    SOLVER: {CHECKPOINT_ACTIVATIONS: true}
