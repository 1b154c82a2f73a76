title: "Table IV: divisions, Musketeers to Cityscapes, mIoU"
rows:
  random-1: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-1}, published: 76.7}
  random-2: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-2}, published: 75.5}
  random-3: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-3}, published: 76.2}
  random-4: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: random-4}, published: 75.4}
  BV+HT: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: BV+HT}, published: 78.3}
  BT+VH: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: BT+VH}, published: 78.3}
  B+V+HT: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: B+V+HT}, published: 78.5}
  B+VT+H: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: B+VT+H}, published: 78.6}
  BV+H+T: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: BV+H+T}, published: 78.6}
  BT+V+H: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: BT+V+H}, published: 79.0}
  BVT+H: {config: paper/cityscapes/dec_mic.yaml, set: {DEC.DIVISION: BVT+H}, published: 79.2}
  B+V+H+T: {config: paper/cityscapes/dec_mic.yaml, published: 78.7}
