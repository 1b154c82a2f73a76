title: "Tables VIII and IX: the ensemble's backbone, mIoU"
rows:
  Cityscapes, ResNet-18:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 18}
    published: 79.1
  Cityscapes, ResNet-34:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 34}
    published: 78.9
  Cityscapes, ResNet-50:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 50}
    published: 78.2
  Cityscapes, ResNet-101:
    config: paper/cityscapes/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 101}
    published: 78.9
  BDD100K, ResNet-18:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 18}
    published: 63.2
  BDD100K, ResNet-34:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 34}
    published: 63.1
  BDD100K, ResNet-50:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 50}
    published: 62.6
  BDD100K, ResNet-101:
    config: paper/bdd100k/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 101}
    published: 63.1
  Mapillary, ResNet-18:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 18}
    published: 75.0
  Mapillary, ResNet-34:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 34}
    published: 74.7
  Mapillary, ResNet-50:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 50}
    published: 74.2
  Mapillary, ResNet-101:
    config: paper/mapillary/dec_mic.yaml
    set: {DEC.ENSEMBLE.MODEL.RESNETS.DEPTH: 101}
    published: 75.0
