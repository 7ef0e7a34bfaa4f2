_target_: circle.Perceptron
width: 8
