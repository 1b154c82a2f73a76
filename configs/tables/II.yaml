title: "Table II: Musketeers to three targets, mIoU"
rows:
  Cityscapes, supervised: {config: paper/cityscapes/supervised.yaml, published: 81.5}
  Cityscapes, source only: {config: paper/cityscapes/source_only.yaml}
  Cityscapes, DACS: {config: paper/cityscapes/dacs.yaml, published: 69.9}
  Cityscapes, DAFormer: {config: paper/cityscapes/daformer.yaml, published: 71.7}
  Cityscapes, co-training: {config: cotraining/cityscapes.yaml, published: 76.7}
  Cityscapes, HRDA: {config: paper/cityscapes/hrda.yaml, published: 76.7}
  Cityscapes, MIC: {config: paper/cityscapes/mic.yaml, published: 77.5}
  Cityscapes, DEC: {config: paper/cityscapes/dec_mic.yaml, published: 78.7}
  BDD100K, supervised: {config: paper/bdd100k/supervised.yaml, published: 61.5}
  BDD100K, source only: {config: paper/bdd100k/source_only.yaml}
  BDD100K, DACS: {config: paper/bdd100k/dacs.yaml, published: 49.9}
  BDD100K, DAFormer: {config: paper/bdd100k/daformer.yaml, published: 57.6}
  BDD100K, co-training: {config: cotraining/bdd100k.yaml, published: 55.3}
  BDD100K, HRDA: {config: paper/bdd100k/hrda.yaml, published: 60.0}
  BDD100K, MIC: {config: paper/bdd100k/mic.yaml, published: 60.3}
  BDD100K, DEC: {config: paper/bdd100k/dec_mic.yaml, published: 62.4}
  Mapillary, supervised: {config: paper/mapillary/supervised.yaml, published: 79.5}
  Mapillary, source only: {config: paper/mapillary/source_only.yaml}
  Mapillary, DACS: {config: paper/mapillary/dacs.yaml, published: 56.4}
  Mapillary, DAFormer: {config: paper/mapillary/daformer.yaml, published: 64.3}
  Mapillary, co-training: {config: cotraining/mapillary.yaml, published: 68.8}
  Mapillary, HRDA: {config: paper/mapillary/hrda.yaml, published: 71.5}
  Mapillary, MIC: {config: paper/mapillary/mic.yaml, published: 74.2}
  Mapillary, DEC: {config: paper/mapillary/dec_mic.yaml, published: 74.8}
