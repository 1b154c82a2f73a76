# DEC in one network: the categories share the encoder, and each has its own head.
MODEL: {META_ARCHITECTURE: SharedDEC}
DEC: {DIVISION: B+V+H+T}
