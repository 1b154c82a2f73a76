title: "Table VII: the random divisions, with their mIoU from Table IV"
rows:
  random-1: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-1}, published: 76.7}
  random-2: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-2}, published: 75.5}
  random-3: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-3}, published: 76.2}
  random-4: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-4}, published: 75.4}
