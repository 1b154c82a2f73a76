_BASE_: [dacs.yaml, ../../parts/dec.yaml]
