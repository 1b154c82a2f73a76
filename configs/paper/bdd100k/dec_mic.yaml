_BASE_: [mic.yaml, ../../parts/dec.yaml]
