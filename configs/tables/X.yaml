title: "Table X: the ensemble's optimiser and learning rate, mIoU on Cityscapes"
rows:
  SGD, 0.05:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: SGD, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.05}
    published: 74.7
  SGD, 0.005:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: SGD, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.005}
    published: 78.2
  SGD, 0.0005:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: SGD, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.0005}
    published: 76.6
  SGD, 0.00005:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: SGD, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.00005}
    published: 61.4
  AdamW, 0.05:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: AdamW, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.05}
    published: 78.9
  AdamW, 0.005:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: AdamW, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.005}
    published: 79.1
  AdamW, 0.0005:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: AdamW, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.0005}
    published: 79.1
  AdamW, 0.00005:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.SOLVER.OPTIMIZER: AdamW, DEC.ENSEMBLE.SOLVER.BASE_LR: 0.00005}
    published: 78.6
