_BASE_: [hrda.yaml, ../../parts/dec.yaml]
