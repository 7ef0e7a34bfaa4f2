defaults: [eigenfaces, _self_]
skip: 3
