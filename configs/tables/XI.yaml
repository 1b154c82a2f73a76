title: "Table XI: the ensemble's EMA coefficient, mIoU"
rows:
  Cityscapes, 0.9:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.9}
    published: 79.1
  Cityscapes, 0.99:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.99}
    published: 75.1
  Cityscapes, 0.999:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.999}
    published: 78.7
  Cityscapes, 0.9999:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.9999}
    published: 79.1
  BDD100K, 0.9:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.9}
    published: 62.9
  BDD100K, 0.99:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.99}
    published: 59.8
  BDD100K, 0.999:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.999}
    published: 62.8
  BDD100K, 0.9999:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.9999}
    published: 63.2
  Mapillary, 0.9:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.9}
    published: 74.8
  Mapillary, 0.99:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.99}
    published: 71.6
  Mapillary, 0.999:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.999}
    published: 74.6
  Mapillary, 0.9999:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.EMA.DECAY: 0.9999}
    published: 75.0
