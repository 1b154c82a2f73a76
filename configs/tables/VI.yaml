title: "Table VI: the ensemble's sources, mIoU on Cityscapes"
rows:
  GTA5, ensemble on GTA5: {config: benchmarks/gta5_to_cityscapes/dec_mic.yaml, published: 72.6}
  GTA5, ensemble on Musketeers:
    config: benchmarks/gta5_to_cityscapes/dec_mic.yaml
    set: {DEC.FUSER_SOURCES: [musketeers]}
    published: 77.0
  Musketeers, ensemble on GTA5:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.FUSER_SOURCES: [gta5]}
    published: 74.6
  Musketeers, ensemble on Synscapes:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.FUSER_SOURCES: [synscapes]}
    published: 77.3
  Musketeers, ensemble on UrbanSyn:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.FUSER_SOURCES: [urbansyn]}
    published: 78.4
  Musketeers, ensemble on Musketeers: {config: paper/cityscapes/dec_mic.yaml, published: 79.2}
